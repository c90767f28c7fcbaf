"""The few kinds of words that the structure of a reply leaves to be told, in the languages of the built-in domains.

A remark with none of these words still counts: docs/reader.md says how.
"""

import re


def _any_of(spaced: str, unspaced: str) -> re.Pattern[str]:
    """Return a pattern for whole words, and for words of a script that has no spaces."""
    return re.compile(rf"\b(?:{spaced})(?!\w)|{unspaced}", re.IGNORECASE)


CORRECTS = _any_of(
    r"(?<!\w )(?:wait(?! \w+ (?:is|was))|moment|halt|no(?=[,.!:]|$)|nein|oh)|but wait|no wait|hold on|hang on|"
    r"hm+|oops|whoops|nope|sorry|apolog\w+|actually|instead|correction|corrected|reconsider|redo|"
    r"second thought|(?:start|try) (?:over|again)|go(?:ing)? back|back up|backtrack\w*|"
    r"warte|entschuldigung|korrektur|stattdessen|eigentlich|zurück",
    "失礼|すみません|訂正|いや|あれ[,?]|待って|代わりに|戻",
)
"""These words show that the writer stops to think again."""

DISMISSES = _any_of(
    r"dead[ -]?ends?|nowhere|irrelevant|unrelated|unnecessary|unneeded|useless|distract\w+|red herring|"
    r"wrong|incorrect|mistake|(?:scratch|ignore|forget|disregard|strike) (?:that|this|it)|"
    r"(?:not|never|\w+n't|cannot) (?:\w+ ){0,2}?(?:needed|need|relevant|necessary|useful|right|help\w*|lead\w*|"
    r"reach\w*|connect\w*|get\w* (?:me |us )?to|on the (?:path|way|route))|"
    r"sackgasse|falsch\w*|fehler|unnötig|(?:nicht|nie) (?:zu|zum|weiter|nötig|gebraucht|benötigt|relevant)",
    "~~|行き止まり|間違|誤り|不要|無関係|関係(?:が|は)?(?:な|ありま)|(?:つなが|繋が|着か|着き|着け|到達し)[らり]?(?:な|ません)",
)
"""These words turn down a step or a branch."""

DENIES = _any_of(r"no|not|never|nothing|cannot|\w+n't|nicht|nie|kein\w*", "ない|ません")
CONTRASTS = _any_of("but|however|though|aber|doch|jedoch", "しかし|でも|ただし")

TRIES = _any_of(
    r"try|trying|tried|suppose|maybe|perhaps|what if|explor\w+|test\w*|versuch\w*|probier\w*|vielleicht",
    "試|仮に",
)
"""These words show that a step is only being tried."""

OFFERS = _any_of(
    r"or|either|alternatively|options?|candidates?|possibilit\w+|oder|entweder|alternativ|möglichkeit\w*",
    "または|あるいは|候補",
)
"""These words offer a step as one of several."""

DECLARES = _any_of(
    r"step (?:is|should|would|must)|(?:is|as) the (?:\w+ ){1,2}step|(?:correct|right|final) (?:\w+ )?step|"
    r"answer:$|go with|choose|pick|only .{1,40} (?:leads|reaches|matters|is needed)|"
    r"schritt (?:ist|lautet)|der (?:erste|nächste|richtige) schritt|richtig ist",
    "手順は|正しい|選",
)
"""With these words the writer says which step it gives."""

CARRIES_ON = _any_of(
    r"next|then|now|also|similarly|likewise|finally|step|continu\w+|answer|"
    r"dann|danach|nun|jetzt|auch|außerdem|nächstes|schritt|antwort",
    "次に|続いて|また|さらに|手順|答え",
)
"""These words make a heading between the steps of one solution."""

POINTS_BACK = _any_of(r"that|this|it|which|he|she|my|I was|das|dies\w*|es|so", "これ|それ|この|その|こちら")
"""These words show that a remark is about what came just before it."""

SOMETHING_ELSE = _any_of(r"others?|rest|remaining|andere\w*|übrige\w*", "他|ほか|残り")
