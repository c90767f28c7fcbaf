"""This module finds a problem's names in a text of any script, for every reader.

The longest name wins, so `Judy's son` is not Judy, and a name is never part of a word, so `Sammy` is not Sam.
A model that is asked in another language often thinks in English, so `in_own_names` translates its names back.
"""

import re
import unicodedata
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cached_property, lru_cache
from typing import NamedTuple

from astray.reading.text import SIGNED
from astray.task.domains import topic_named
from astray.task.english import NAMES, RELATIVES, words
from astray.task.problem import Problem

TOKEN = re.compile(rf"[^\W\d_][^\W_]*+(?:-[^\W\d_]++)*+(?:'t\b)?|{SIGNED}|'s\b|=>|->|[-+*/=,;:.!?\n]")
"""A token is a word, a number or a sign, as the readers of English take them."""

_UNSPACED = "\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af\u0e00-\u0e7f"
"""In these scripts a name may touch the next word."""
_PIECE = re.compile(rf"[\u30a1-\u30fa\u30fc]++|[^\W{_UNSPACED}]++|[\S\n]")
"""A piece is what a name cannot start or end within: a run of katakana, a word, or any other character."""
_INFLECTIONS = ("", "s", "es")
_TOUCHING = re.compile(rf"(?<=[{_UNSPACED}])(?=\d)|(?<=\d)(?=[{_UNSPACED}])")
_LATIN_MARKS = str.maketrans(
    {"。": ". ", "、": ", ", "？": "? ", "！": "! ", "：": ": ", "＝": "=", "＋": "+", "－": "-"}
)

_KIN = words("""mother father son daughter brother sister friend neighbor neighbour classmate cousin uncle aunt
niece nephew wife husband grandmother grandfather grandson granddaughter grandma grandpa mom dad parent child
teacher student boss colleague coworker roommate partner teammate""")
_KIN_SYNONYMS = [
    words(group)
    for group in ("mother mom mum mommy mummy mama", "father dad daddy papa", "grandmother grandma granny",
                  "grandfather grandpa granddad", "neighbor neighbour", "aunt auntie")
]  # fmt: skip
_SAME_KIN = {word: group for group in _KIN_SYNONYMS for word in group}
_RELATIVE = re.compile(rf"\b([^\W\d_]++)'s ({'|'.join(_SAME_KIN)})\b", re.IGNORECASE)
_FIRST_NAMES = frozenset(name.lower() for name in NAMES)
_ALSO_WORDS = words("a i will may mark bill pat sue art max sum so an")
_OF = re.compile(r"\b(?:[Tt]he |[Aa] )?([a-z]++) of ([^\W\d_]++)")
_BARE_APOSTROPHE = re.compile(r"(?<=s)'(?= \w)")
_IDENTIFIER = re.compile(r"\b[^\W\d_]++(?:_[^\W\d_]++)++\b|\b[A-Za-z][a-z]++(?:[A-Z][a-z]++)++\b")
_PARTS = re.compile(r"_|(?<=[a-z])(?=[A-Z])")
_COMPOUND = re.compile(r"_|[a-z][A-Z]")


class Mention(NamedTuple):
    """This is a name as the problem spells it, with its place in a text."""

    name: str
    start: int
    end: int


class _NameIndex:
    """This matches names against a list of lowercase parts, which may be tokens or pieces."""

    def __init__(
        self, names: Iterable[str], split: Callable[[str], list[str]], endings: Sequence[str]
    ) -> None:
        self.starting: dict[str, list[tuple[list[str], str]]] = {}
        """This maps a first part to each spelling that has it, and its name. The longest name comes first."""
        for name in sorted(names, key=len, reverse=True):
            if parts := split(name):
                for ending in endings:
                    spelling = [*parts[:-1], parts[-1] + ending]
                    self.starting.setdefault(spelling[0], []).append((spelling, name))

    def longest_at(self, parts: list[str], place: int) -> tuple[str, int] | None:
        """Return the longest name that starts at this place, and the place after it."""
        for spelling, name in self.starting.get(parts[place], ()):
            end = place + len(spelling)
            if parts[place:end] == spelling:
                return name, end
        return None


class NameFinder:
    """This finds names in any letter case.

    `found_in` searches text of any language. `person_at` searches the tokens of English, and knows its relatives.
    """

    def __init__(self, names: Iterable[str]) -> None:
        self._names = set(names)
        self._in_tokens = _NameIndex(self._names, _tokens_of, endings=[""])
        self.first_tokens = self._in_tokens.starting.keys()
        self._kin = _KIN | {tokens[-1] for tokens in map(_tokens_of, self._names) if "'s" in tokens}

    @cached_property
    def _in_pieces(self) -> _NameIndex:
        return _NameIndex(self._names, lambda name: _PIECE.findall(name.lower()), _INFLECTIONS)

    def found_in(self, text: str) -> Iterator[Mention]:
        """Yield each name in a text. A plural or a genitive counts as the name."""
        pieces = list(_PIECE.finditer(text))
        lowered = [piece[0].lower() for piece in pieces]
        end = 0
        for place, piece in enumerate(pieces):
            if place >= end and (found := self._in_pieces.longest_at(lowered, place)):
                name, end = found
                yield Mention(name, piece.start(), pieces[end - 1].end())

    def spaced(self, text: str) -> str:
        """Return the text with each name and number as a word of its own, and with Latin punctuation."""
        parts, end = [], 0
        for mention in self.found_in(text):
            parts += [text[end : mention.start], mention.name]
            end = mention.end
        return _TOUCHING.sub(" ", in_latin_marks(" ".join([*parts, text[end:]])))

    def person_at(self, tokens: list[str], lowered: list[str], place: int) -> tuple[str, int] | None:
        """Return the person whose name starts at this token, and the place after the name.

        That may be a relative who is not in the problem. A lowercase `will` or `mark` is a word, and no name.
        """
        if tokens[place] in _ALSO_WORDS or not (found := self._in_tokens.longest_at(lowered, place)):
            return None
        name, end = found
        return self.with_relative(name, lowered, end)

    def with_relative(self, name: str, lowered: list[str], end: int) -> tuple[str, int]:
        """Extend a name that ends at `end` to `Judy's son`, if the tokens go on so."""
        if end + 1 < len(lowered) and lowered[end] == "'s":
            owned = lowered[end + 1]
            if owned in self._kin or lowered[end + 2 : end + 3] == ["has"]:
                return f"{name}'s {owned}", end + 2
        return name, end

    def names_any(self, text: str, subjects: set[str]) -> bool:
        """Return whether an English text names any of these people."""
        firsts = {tokens[0] for tokens in map(_tokens_of, subjects) if tokens}
        lowercase = text.lower()
        if not any(first in lowercase for first in firsts):
            return False
        tokens = TOKEN.findall(self.with_plain_possessives(text))
        lowered = [token.lower() for token in tokens]
        found = (
            self.person_at(tokens, lowered, place) for place, word in enumerate(lowered) if word in firsts
        )
        return any(person and person[0] in subjects for person in found)

    def with_plain_possessives(self, text: str) -> str:
        """Rewrite `the mother of Judy` as `Judy's mother`, and `James' son` as `James's son`.

        Names in code are rewritten too, such as `judys_mother` and `judyMother`.
        """
        if _COMPOUND.search(text):
            text = _IDENTIFIER.sub(self._in_words, text)
        if " of " in text:
            text = _OF.sub(lambda of: f"{of[2]}'s {of[1]}" if of[1] in self._kin else of[0], text)
        return _BARE_APOSTROPHE.sub("'s", text) if "s' " in text else text

    def with_own_kin(self, text: str) -> str:
        """Rewrite `Judy's mom` as `Judy's mother`, if that is the problem's only word for her."""

        def respell(relative: re.Match[str]) -> str:
            same = _SAME_KIN.get(relative[2].lower(), ())
            known = self._in_tokens.starting.get(relative[1].lower(), ())
            kin = [spelling[2] for spelling, _ in known if len(spelling) == 3 and spelling[2] in same]
            return f"{relative[1]}'s {kin[0]}" if len(kin) == 1 else relative[0]

        return _RELATIVE.sub(respell, text) if "'s " in text else text

    def _in_words(self, identifier: re.Match[str]) -> str:
        if identifier[0].lower() in self.first_tokens:
            return identifier[0]
        parts = [part for part in _PARTS.split(identifier[0]) if part != "s"]
        written, has_name = [], False
        for part, after in zip(parts, [*parts[1:], ""], strict=True):
            name = part if part.lower() in self.first_tokens else part.removesuffix("s")
            if name.lower() in self.first_tokens:
                written.append(f"{name}'s" if after.lower() in self._kin else name)
                has_name = True
            else:
                written.append(part.lower())
        if has_name:
            return " ".join(written)
        return identifier[0] if len(parts[0]) == 1 else "".join(parts)


@lru_cache(maxsize=64)
def names_of(problem: Problem) -> NameFinder:
    return NameFinder(
        name for premise in problem.premises for name in (premise.subject, premise.reference) if name
    )


@lru_cache(maxsize=4096)
def _tokens_of(name: str) -> list[str]:
    return TOKEN.findall(_BARE_APOSTROPHE.sub("'s", name.lower().replace("’", "'")))


@lru_cache(maxsize=4096)
def abbreviates(variable: str, subject: str) -> bool:
    """Return whether a variable may be short for a subject.

    `W` and `Wal` may stand for Walter, and `WM` and `M` for Walter's mother.
    """
    short = variable.lower()
    name, _, relative = subject.lower().partition("'s ")
    if relative:
        return short in (name[0] + relative[0], relative[0], relative)
    return bool(short) and name.startswith(short)


def is_first_name(word: str) -> bool:
    return word.lower() in _FIRST_NAMES


def in_latin_marks(text: str) -> str:
    """Return the text with Latin punctuation in place of Japanese and Chinese."""
    return text.translate(_LATIN_MARKS)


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
