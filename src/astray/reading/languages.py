"""This module rewrites a reply in another language with the numerals and headings that the reader knows.

It first tells whether a text is English, which settles what `1,250` means. It then rewrites East Asian numerals,
decimal and thousands marks (from Babel's data), and headings such as `Antwort:`.
"""

import re
import unicodedata
from collections.abc import Sequence
from decimal import Decimal
from functools import cache, lru_cache
from typing import NamedTuple

from astray.reading.by_names import is_read_by_names
from astray.reading.quantities import SCALES
from astray.reading.text import MOST_DIGITS
from astray.task.english import words
from astray.task.problem import Problem, WordProblem


def in_english_notation(
    reply: str, problem: Problem | WordProblem | None, language: str | None
) -> tuple[str, Problem | WordProblem | None]:
    """Rewrite the numbers and headings of a reply and of its word problem. All other words stay as they are.

    Without a `language`, text that is not English may have either a decimal point or a decimal comma.
    """
    if problem is None:
        return rewritten(reply, "", language), None
    if isinstance(problem, Problem):
        # A domain in another language has its own reader, which must find the names as they were written.
        if language and not is_read_by_names(problem):
            reply = rewritten(reply, "", language)
        return reply, problem
    posed = " ".join([*problem.sentences, problem.question])
    return rewritten(reply, posed, language), problem._replace(
        sentences=tuple(rewritten(sentence, posed, language) for sentence in problem.sentences),
        question=rewritten(problem.question, posed, language),
    )


def rewritten(text: str, posed: str, language: str | None) -> str:
    """Rewrite a text that belongs to the problem `posed`, which is a clue to its language."""
    text = with_plain_numerals(text)
    if language is None and not (is_foreign(posed) or is_foreign_reply(text, posed)):
        if is_english_prose(text) and text.isascii():
            return text
        if not has_foreign_heading(text):
            return with_english_headings(text)
    # Models often answer in English whatever they were asked in, and may then write numbers in either way.
    languages = [language] if language else []
    if language and is_english_prose(text):
        languages.append("en")
    return with_english_headings(with_english_scales(with_english_numbers(text, languages), language))


def has_doubtful_number(reply: str, posed: str, language: str | None) -> bool:
    """Return whether the reply has a number such as `42.000` whose notation is not known."""
    return rewritten(reply, posed, language).count(NO_VALUE) > reply.count(NO_VALUE)


# Common English words that are not also common in another language, as "in", "was" and "a" are.
_ENGLISH_WORDS = words(
    "the and of with from each than that this these there what which who how many much more fewer less does did "
    "have are were been would should they them their she his it its if then after before left answer find calculate "
    "compute solve evaluate cost costs times equals"
)
_EUROPEAN_WORD = re.compile(r"(?<![\\\w])[A-Za-zÀ-ÖØ-öø-ɏͰ-ԯ]{2,}+")
"""This matches a word in a Latin, Greek or Cyrillic script, other than a LaTeX command."""
_SAMPLE = 2000
_LEAST_SHARE = 0.08
_PROSE = 8
"""This many words make prose. A shorter text, such as `The answer is 5`, may be a form that the prompt asked for."""


def is_english_prose(text: str) -> bool:
    found = _words_in(text)
    return len(found) >= _PROSE and _english_share(found) >= 2 * _LEAST_SHARE


@lru_cache(maxsize=64)
def is_foreign(problem: str) -> bool:
    """Return whether a problem is in another language that may have a decimal comma."""
    found = _words_in(problem)
    return len(found) > 2 and _english_share(found) < _LEAST_SHARE


def is_foreign_reply(reply: str, problem: str) -> bool:
    """Return whether a reply is in such a language.

    A terse English one lacks small words, but uses those of its problem.
    """
    found = _words_in(reply)
    if len(found) < 5 or _english_share(found):
        return False
    return {word for word in found if word.islower() and len(word) > 3}.isdisjoint(_words_in(problem))


def _words_in(text: str) -> list[str]:
    return _EUROPEAN_WORD.findall(text, max(0, len(text) - _SAMPLE))


def _english_share(found: list[str]) -> float:
    return sum(word.lower() in _ENGLISH_WORDS for word in found) / len(found)


_LETTER = "[\u0e01-\u0e4e\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af]"
"""This matches a letter of Thai, kana or Hangul, or a Chinese character."""
_ANY = re.compile(f"{_LETTER}|[\uff01-\uff5e]")
_WIDE = re.compile("[\uff01-\uff5e]++")
_PUNCTUATION = str.maketrans(
    {"。": ". ", "、": ", ", "，": ", ", "？": "? ", "！": "! ", "\u3000": " ", "￥": " ", "¥": " "}
    | dict.fromkeys("「」『』【", " ")
    | {"】": ": "}
)
_WIDE_THOUSANDS = re.compile("(?<=[０-９])，(?=[０-９]{3}(?![０-９]))")
_TOUCHING = re.compile(rf"(?<={_LETTER})(?=-?\d)|(?<=[\d%])(?={_LETTER})")

_DIGITS = {digit: value for value, digit in enumerate("零一二三四五六七八九")} | {"〇": 0, "两": 2, "兩": 2}
_PLACES = {"十": 10, "百": 100, "千": 1000, "천": 1000}
_MYRIADS = {"万": 10**4, "萬": 10**4, "만": 10**4, "億": 10**8, "亿": 10**8, "억": 10**8, "兆": 10**12}
_CHARACTERS = "".join([*_DIGITS, *_PLACES, *_MYRIADS])
_ARABIC = r"\d{1,15}+(?:,\d{3}){0,5}+(?:\.\d{1,15}+)?+"
_PART = re.compile(f"{_ARABIC}|[{_CHARACTERS}]")
# 千克 is a kilogram and 千米 a kilometre, and 百分之 means percent.
_CHARACTER = f"(?!千[克米瓦卡]|百分)[{_CHARACTERS}]"
_GAP = r"(?<=\d) (?=[万萬億亿])|(?<=[万萬億亿만억]) (?=\d)"
_NUMERAL = re.compile(rf"(?<![\d.])(?:{_ARABIC}|{_CHARACTER}|{_GAP}){{1,24}}+")
_COUNTER = re.compile("[個个人円元本枚冊台匹つ只块歳岁回日天]|です")
_DECLARED = re.compile(r"(?:答[え案]?[は是为:]|=)[ *]*$")
_FRACTION = re.compile(r"(\d++) ?分[の之] ?(\d++)")
_PERCENT = re.compile(r"百分之 ?(\d++(?:\.\d++)?)")
_MINUS = re.compile(r"(?:マイナス|[负負]) ?(?=\d)")
_PARTS_OF = ("分の", "分之")


def with_plain_numerals(text: str) -> str:
    """Write `３６０`, `2万5000` and `六十` in ASCII digits, with a space between a number and the words around it."""
    if text.isascii() or not _ANY.search(text):
        return text
    text = _WIDE_THOUSANDS.sub(",", text).translate(_PUNCTUATION)
    text = _WIDE.sub(lambda wide: unicodedata.normalize("NFKC", wide[0]), text)
    text = _NUMERAL.sub(_in_digits, text)
    text = _FRACTION.sub(r"\2/\1", _PERCENT.sub(r"\1%", text))
    return _TOUCHING.sub(" ", _MINUS.sub("-", text))


def _in_digits(numeral: re.Match[str]) -> str:
    parts = _PART.findall(numeral[0])
    if not _is_number(numeral, parts):
        return numeral[0]
    total = myriad = pending = Decimal(0)
    for part in parts:
        if part in _MYRIADS:
            total += (myriad + pending) * _MYRIADS[part]
            myriad = pending = Decimal(0)
        elif part in _PLACES:
            myriad += (pending or 1) * _PLACES[part]
            pending = Decimal(0)
        else:
            pending = pending * 10 + Decimal(_DIGITS.get(part, part.replace(",", "")))
    return f"{(total + myriad + pending).normalize():f}"


def _is_number(numeral: re.Match[str], parts: list[str]) -> bool:
    """Return whether the characters are a number to rewrite. Alone, most also begin words, as in 一共 and 十分."""
    if not parts or parts[0] in _MYRIADS or parts[0] == "천":
        return False
    if any(part[0].isdecimal() for part in parts):
        # In `5一共` the character begins the next word.
        return len(parts) > 1 and _DIGITS.keys().isdisjoint(parts)
    if len(parts) > 1:
        return True
    text, (start, end) = numeral.string, numeral.span()
    if text.startswith(_PARTS_OF, end) or text.endswith(_PARTS_OF, 0, start):
        return True
    declared = _DECLARED.search(text, max(0, start - 10), start) is not None
    if parts == ["一"]:
        return declared and not text.startswith(("共", "定", "样"), end)
    return declared or _COUNTER.match(text, end) is not None


# Spaces and apostrophes only ever mark thousands. LaTeX sets a decimal comma in braces.
_MARKED_NUMBER = re.compile(
    r"(?<!\d)(?:\d{1,3}(?:[ \u00a0\u202f'’]\d{3}(?!\d))++|\d++(?=[.,{]))(?:(?:[.,]|\{[.,]\})\d++)*+"
)
_AFTER_NUMBER = re.compile(r"(?<=\d[ \u00a0])([^\W\d_]{3,}+(?: [^\W\d_]{3,}+)?)")
NO_VALUE = ".0.0"
"""This is the ending of a number in doubt. With two points, it is still seen as a number but has no value."""
_EITHER_NOTATION = ("en", "de")
"""These are one language with a decimal point, and one with a decimal comma."""


def with_english_numbers(text: str, languages: Sequence[str]) -> str:
    """Write each number with a decimal point and no thousands mark, unless it has two values in these languages."""

    def translated(number: re.Match[str]) -> str:
        values = values_of(re.sub(r"[^\d.,]", "", number[0]), tuple(languages))
        if len(values) > 1:
            return f"{int(max(values))}{NO_VALUE}"
        return f"{values[0]:f}" if values else number[0]

    return _MARKED_NUMBER.sub(translated, text)


@lru_cache(maxsize=1024)
def values_of(written: str, languages: tuple[str, ...]) -> tuple[Decimal, ...]:
    """Return what a number may mean in these languages or, if none of them writes it so, in either common notation."""
    for candidates in (languages, _EITHER_NOTATION):
        values = {_value_in(written, language) for language in candidates}
        if found := tuple(value for value in values if value is not None):
            return found
    return ()


def _value_in(written: str, language: str) -> Decimal | None:
    from babel import numbers

    group, point = numbers.get_group_symbol(language), numbers.get_decimal_symbol(language)
    if len(written) > MOST_DIGITS or not set(re.findall(r"\D", written)) <= {group, point}:
        return None
    try:
        return numbers.parse_decimal(written, language, strict=True)
    except (numbers.NumberFormatError, ArithmeticError):
        return None


def with_english_scales(text: str, language: str | None) -> str:
    """Rewrite `1.8 Millionen` as `1.8 million`, and the German `2 Billionen` as `2 trillion`."""

    def translated(following: re.Match[str]) -> str:
        scales = _scales(language)
        first, space, second = following[0].partition(" ")
        if following[0].lower() in scales:
            return scales[following[0].lower()]
        return scales.get(first.lower(), first) + space + second

    return _AFTER_NUMBER.sub(translated, text)


@cache
def _scales(language: str | None) -> dict[str, str]:
    """Return the English for each word of scale in a language, or in all whose headings are known."""
    from babel import Locale

    english = {size: name for name, size in SCALES.items()}
    scales = {}
    for code in [language] if language else HEADINGS:
        for plurals in Locale.parse(code).compact_decimal_formats.values():
            for patterns in plurals.values():
                for size, pattern in patterns.items():
                    zeros, *word = pattern.pattern.lower().replace("'", "").rstrip(".").split()
                    if zeros == "0" and word and int(size) in english:
                        scales[" ".join(word)] = english[int(size)]
    # Unless the user names the language, "billion" keeps its English sense.
    return scales if language else {word: name for word, name in scales.items() if word not in SCALES}


class Headings(NamedTuple):
    """These are one language's patterns. All but `answer_is` and `step` stand before a colon."""

    answer_is: str
    answer: str
    question: str
    step: str
    check: str


HEADINGS = {
    "de": Headings(
        r"(?:die )?(?:Antwort|Endantwort|Endergebnis) (?:lautet|ist|beträgt)(?! nicht)",
        "Antwort|Antwortsatz|Endantwort|Endergebnis",
        "Frage|Aufgabe",
        "Schritt",
        "Probe|Kontrolle|Überprüfung",
    ),
    "es": Headings(
        "(?:la )?respuesta (?:final )?es", "Respuesta(?: final)?", "Pregunta", "Paso", "Comprobación"
    ),
    "fr": Headings(
        "(?:la )?réponse (?:finale )?est", "Réponse(?: finale)?", "Exercice", "Étape", "Vérification"
    ),
    "it": Headings(
        "(?:la )?risposta (?:finale )?è", "Risposta(?: finale)?", "Domanda", "Passaggio", "Verifica"
    ),
    "ja": Headings(
        "(?:答え|回答|解答|正解)は,?",
        "答え|回答|解答|正解|答",
        "問題|質問|問い?",
        "ステップ|手順",
        "検算|確認",
    ),
    "ko": Headings("(?:정답|답)은", "정답|답변|답", "문제|질문", "단계", "검산"),
    "pt": Headings("(?:a )?resposta (?:final )?é", "Resposta(?: final)?", "Pergunta", "Passo", "Verificação"),
    "ru": Headings("ответ (?:равен|[—–])", "Ответ", "Задача|Вопрос", "Шаг", "Проверка"),
    "zh": Headings("答案[是为為]", "答案", "问题|题目", "步骤", "验算|检验|验证"),
}

_COLON = r"(?=\** ?:)"
_ENGLISH_HEADINGS = {
    "answer_is": ("The answer is ", r"(?![a-z])"),
    "answer": ("Answer", _COLON),
    "question": ("Question", rf"(?= ?\d{{0,3}}{_COLON})"),
    "step": ("Step", r"(?= \d)"),
    "check": ("Check", _COLON),
}
"""This maps each kind of heading to its English words and to what must follow it."""


def _heading_pattern(languages: list[str]) -> re.Pattern[str]:
    kinds = []
    for kind, (_, follows) in _ENGLISH_HEADINGS.items():
        phrases = "|".join(getattr(HEADINGS[language], kind) for language in languages)
        kinds.append(f"(?P<{kind}>{phrases}){follows}")
    return re.compile(rf"(?<![a-zß-ÿа-я])(?:{'|'.join(kinds)})", re.IGNORECASE)


_HEADING = _heading_pattern(list(HEADINGS))
_EUROPEAN_HEADING = _heading_pattern(
    [language for language in HEADINGS if language not in ("ja", "ko", "zh")]
)


def has_foreign_heading(text: str) -> bool:
    """Return whether the text has a heading of a language that may have a decimal comma."""
    return _EUROPEAN_HEADING.search(text) is not None


def with_english_headings(text: str) -> str:
    def translated(heading: re.Match[str]) -> str:
        english, _ = _ENGLISH_HEADINGS[str(heading.lastgroup)]
        joined = text[heading.start() - 1 : heading.start()].isalpha()
        return f" {english}" if joined else english

    return _HEADING.sub(translated, text)
