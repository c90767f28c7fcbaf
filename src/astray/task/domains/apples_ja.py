"""The domain `apples-ja` is the paper's task in Japanese."""

from astray.task.domain import Domain, made_up, relatives

_NAMES = """
アキラ イズミ エリカ オサム カオリ キヨシ クミコ ケンジ コウタ サクラ シゲル ススム
セイジ ソウタ タケシ チヒロ ツバサ テツヤ トモコ ナオミ ノボル ハナコ ヒロシ フミヤ
マコト ミサキ ムツミ メグミ モモカ ヤスオ ユウキ ヨウコ リョウ ルリコ レイナ ワタル
アユミ イサム カズオ サトル シノブ タカコ ナツキ ハルカ ヒデオ マサト ミノル ユカリ
"""

APPLES_JA = Domain(
    name="apples-ja",
    instruction=(
        "文脈をもとに、できるだけ少ない手順で答えを求めてください。"
        "1行に1つの手順として、わかっている値、それを使う前提、その結果を書いてください。"
    ),
    names=(
        *_NAMES.split(),
        *made_up(
            "ガ ギ グ ゴ ザ ゼ ゾ ダ ド バ ビ ベ ボ パ ピ ペ ポ",
            "ラ リ ル レ ロ マ ミ メ モ ナ ニ ネ ノ タ テ ト",
            "リン ラン ロン ダン デン ドン バン ビン ベン ザン ゼン ゾン ネス ニス ロス レス",
        ),
    ),
    premises={
        "value": "{subject}はりんごを{amount}個持っています",
        "more": "{subject}は{reference}よりりんごを{amount}個多く持っています",
        "fewer": "{subject}は{reference}よりりんごを{amount}個少なく持っています",
    },
    denials={
        "value": "{subject}はりんごを{amount}個持っているわけではありません",
        "more": "{subject}は{reference}よりりんごを{amount}個多く持っているわけではありません",
        "fewer": "{subject}は{reference}よりりんごを{amount}個少なく持っているわけではありません",
    },
    question="{goal}はりんごを何個持っていますか？",
    step=(
        "{reference}はりんごを{start}個持っていて、{premise}。"
        "したがって、{subject}はりんごを{calculation}={amount}個持っています。"
    ),
    conclusion="最終的な答えは{answer}です。",
    aside="が、犬は飼っていません",
    relatives=relatives("{name}の", "母 父 息子 隣人 娘 友人 いとこ 先生"),
    stop="。",
    separator="",
    phrases={
        "context": "文脈：",
        "question": "質問：",
        "answer": "解答：",
        "first_step": "{given}\n次の手順だけを書いてください。",
        "next_step": "次の手順だけを書いてください。",
        "ignore": "質問に関係のない事実もあります。関係のない事実は無視してください。",
        "backward": "まず、質問から逆向きに1行でたどってください。",
        "search": "探索：",
        "search_link": "{subject}は{reference}から決まり、",
        "search_end": "{subject}は与えられています。",
        "search_first_step": "{given}\n探索してから、次の手順だけを書いてください。",
        "search_next_step": "探索してから、次の手順だけを書いてください。",
        "direct": "解かずに、名前だけを答えてください。答えに必要なのはどちらですか：{subjects}？",
        "direct_or": "、それとも",
        "direct_reply": "必要なのは",
    },
    translated=True,
)
