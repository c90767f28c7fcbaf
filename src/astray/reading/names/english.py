"""A model that is asked in another language often thinks in English, and writes the problem's names as English does."""

import re
import unicodedata
from functools import lru_cache

from astray.task.domains import topic_named
from astray.task.names import RELATIVES
from astray.task.problem import Problem

_KATAKANA = "KATAKANA LETTER "
# Unicode names each kana in the Kunrei system. These turn that into Hepburn's, in this order.
_HEPBURN = (
    (r"([szt])ismall y", r"\1y"),
    (r"ismall y", "y"),
    (r"s(?:y|(?=i))", "sh"),
    (r"t(?:y|(?=i))", "ch"),
    (r"z(?:y|(?=i))", "j"),
    (r"tu", "tsu"),
    (r"(?<![sc])hu", "fu"),
)
_LONG_VOWELS = {"ou": "(?:ou|oh|oo|[oō])", "uu": "(?:uu|[uū])"}


def in_own_names(text: str, problem: Problem) -> str:
    """Return the text with `Yasuo's father` as `ヤスオの父`, and `Uwe's son` as `Uwes Sohn`."""
    if topic_named(problem.topic).translated:
        for spelling, name in _english_spellings(problem):
            text = spelling.sub(name, text)
    return text


@lru_cache(maxsize=64)
def _english_spellings(problem: Problem) -> list[tuple[re.Pattern[str], str]]:
    """Return a pattern for each name's English spelling, with the name.

    Relatives come first, since their names hold other names. A translated domain has them in the English order.
    """
    domain, relatives, others = topic_named(problem.topic), [], []
    for name in dict.fromkeys(premise.subject for premise in problem.premises):
        if namesake := domain.namesake(name):
            for form, kin in zip(domain.relatives, RELATIVES, strict=False):
                if form.format(name=namesake) == name:
                    relatives.append((f"(?:{_in_latin(namesake)}|{re.escape(namesake)})'s {kin}", name))
        elif _is_katakana(name):
            others.append((_in_latin(name), name))
    return [
        (re.compile(rf"(?<![A-Za-z]){spelling}(?![A-Za-z])"), name) for spelling, name in relatives + others
    ]


def _is_katakana(name: str) -> bool:
    return all(unicodedata.name(letter, "").startswith(_KATAKANA) for letter in name)


def _in_latin(name: str) -> str:
    """Return a pattern for a name in Latin letters."""
    if not _is_katakana(name):
        return re.escape(name)
    latin = "".join(unicodedata.name(letter).removeprefix(_KATAKANA).lower() for letter in name)
    for kunrei, hepburn in _HEPBURN:
        latin = re.sub(kunrei, hepburn, latin)
    return re.sub("ou|uu", lambda vowels: _LONG_VOWELS[vowels[0]], latin.capitalize())
