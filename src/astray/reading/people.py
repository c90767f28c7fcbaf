"""Finds the people that a text names. `Judy` is not `Judy's son`, and `Sam` is not `Sammy`."""

import re
from collections.abc import Iterable
from functools import lru_cache

from astray.reading.numerals import SIGNED
from astray.task.english import words
from astray.task.names import NAMES

TOKEN = re.compile(rf"[^\W\d_][^\W_]*+(?:-[^\W\d_]++)*+(?:'t\b)?|{SIGNED}|'s\b|=>|->|[-+*/=,;:.!?\n]")


KIN = words("""mother father son daughter brother sister friend neighbor neighbour classmate cousin uncle aunt
niece nephew wife husband grandmother grandfather grandson granddaughter grandma grandpa mom dad parent child
teacher student boss colleague coworker roommate partner teammate""")
_FIRST_NAMES = frozenset(name.lower() for name in NAMES)
_ALSO_WORDS = words("a i will may mark bill pat sue art max sum so an")
_OF = re.compile(r"\b(?:[Tt]he |[Aa] )?([a-z]++) of ([^\W\d_]++)")
_BARE_APOSTROPHE = re.compile(r"(?<=s)'(?= \w)")
_IDENTIFIER = re.compile(r"\b[^\W\d_]++(?:_[^\W\d_]++)++\b|\b[A-Za-z][a-z]++(?:[A-Z][a-z]++)++\b")
_PARTS = re.compile(r"_|(?<=[a-z])(?=[A-Z])")
_COMPOUND = re.compile(r"_|[a-z][A-Z]")


@lru_cache(maxsize=4096)
def abbreviates(variable: str, subject: str) -> bool:
    """Whether a variable could be short for a subject: `W` or `Wal` for Walter, `WM` or `M` for Walter's mother."""
    short, (name, _, relative) = variable.lower(), subject.lower().partition("'s ")
    if relative:
        return short in (name[0] + relative[0], relative[0], relative)
    return bool(short) and name.startswith(short)


def is_first_name(word: str) -> bool:
    return word.lower() in _FIRST_NAMES


@lru_cache(maxsize=4096)
def _spelling(subject: str) -> list[str]:
    return TOKEN.findall(_BARE_APOSTROPHE.sub("'s", subject.lower().replace("’", "'")))


class People:
    """The subjects of a problem, to be found among the tokens of a text."""

    def __init__(self, subjects: Iterable[str]) -> None:
        self.starts: dict[str, list[tuple[list[str], str]]] = {}
        self.kin = KIN
        for subject in sorted(set(subjects), key=len, reverse=True):
            if spelling := _spelling(subject):
                self.starts.setdefault(spelling[0], []).append((spelling, subject))
                if "'s" in spelling and spelling[-1] not in self.kin:
                    self.kin |= {spelling[-1]}

    def respelled(self, text: str) -> str:
        """Normalize possessives: `the mother of Judy` to `Judy's mother`, and `James' son` to `James's son`.

        Names in code count too: `judys_mother` and `judyMother`.
        """
        if _COMPOUND.search(text):
            text = _IDENTIFIER.sub(self._in_words, text)
        if " of " in text:
            text = _OF.sub(lambda of: f"{of[2]}'s {of[1]}" if of[1] in self.kin else of[0], text)
        return _BARE_APOSTROPHE.sub("'s", text) if "s' " in text else text

    def _in_words(self, identifier: re.Match[str]) -> str:
        if identifier[0].lower() in self.starts:
            return identifier[0]
        parts = [part for part in _PARTS.split(identifier[0]) if part != "s"]
        said, named = [], False
        for part, after in zip(parts, [*parts[1:], ""], strict=True):
            name = part if part.lower() in self.starts else part.removesuffix("s")
            if name.lower() in self.starts:
                said.append(name + "'s" * (after.lower() in self.kin))
                named = True
            else:
                said.append(part.lower())
        return " ".join(said) if named else identifier[0] if len(parts[0]) == 1 else "".join(parts)

    def at(self, tokens: list[str], lowered: list[str], place: int) -> tuple[str, int] | None:
        """The person whose name starts at this token, and the place after it. A relative may be a stranger."""
        first = lowered[place]
        if first in _ALSO_WORDS and tokens[place] == first:
            return None
        for spelling, subject in self.starts.get(first, ()):
            end = place + len(spelling)
            if len(spelling) == 1 or lowered[place:end] == spelling:
                return self.with_relative(subject, lowered, end)
        return None

    def with_relative(self, name: str, lowered: list[str], end: int) -> tuple[str, int]:
        if end + 1 < len(lowered) and lowered[end] == "'s":
            owned = lowered[end + 1]
            if owned in self.kin or lowered[end + 2 : end + 3] == ["has"]:
                return f"{name}'s {owned}", end + 2
        return name, end

    def names_any(self, text: str, subjects: set[str]) -> bool:
        firsts = {_spelling(subject)[0] for subject in subjects if _spelling(subject)}
        small = text.lower()
        if not any(first in small for first in firsts):
            return False
        tokens = TOKEN.findall(self.respelled(text))
        lowered = [token.lower() for token in tokens]
        found = (self.at(tokens, lowered, place) for place, word in enumerate(lowered) if word in firsts)
        return any(person and person[0] in subjects for person in found)
