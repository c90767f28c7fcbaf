"""This module parses English sentences into what they claim about whom. It knows no domain's wording."""

import re
from collections.abc import Iterator
from functools import lru_cache
from itertools import pairwise
from typing import NamedTuple

from astray.reading.name_finder import TOKEN, NameFinder, is_first_name
from astray.reading.text import SPELLED, split_sentences
from astray.task.english import words


class Claim(NamedTuple):
    """This is one clause that has a quantity."""

    subject: str | None
    """This is who the clause is about. It is None if it has only a pronoun, or names nobody."""
    reference: str | None = None
    compares: bool = False
    """This says whether it relates the subject to someone, named or not."""
    amount: float | None = None
    operands: tuple[float, ...] = ()
    operators: str = ""
    value: float | None = None
    """This is what it says that the subject has."""
    negated: bool = False
    pronoun: bool = False
    concludes: bool = False
    """This says whether a word such as `so` leads to it."""


class ParsedSentence(NamedTuple):
    """This is a sentence with what it claims."""

    claims: list[Claim]
    named: str | None
    """This is the first person in it: the topic, if it is a heading."""
    quotes: bool
    """This says whether it says that it repeats the problem: `We know that…`, `Given:`."""
    dismissed: set[str | None]
    """These are the subjects whose premises it calls needless. None stands for the last one spoken of."""
    text: str
    spoken: bool = False
    """This says whether someone in it has a verb, as in prose."""
    understood: bool = False
    """This says whether each of its numbers has a place in a claim about someone."""
    bare: bool = False
    """This says whether it is one sum and nothing else."""
    turns: bool = False
    """This says whether a word such as `but` follows its last relation."""
    then_named: tuple[str, ...] = ()
    """These people are named after its last relation, in clauses that claim nothing."""


_DISMISSAL = re.compile(
    r"(?:\bnot|n't|\bno|\bnever) (?:\w++ ){0,2}?(?:need|relevant|necessary|required|matter|affect|help|use|"
    r"important|related|lead|bearing)|irrelevant|unnecessary|unneeded|unrelated|ignor|disregard|distract|"
    r"dead end|red herring|\bskip"
)
# Every match of that pattern holds one of these, and they are much quicker to rule out.
_DISMISSAL_HINTS = ("no", "n't", "never", "irr", "un", "dis", "dead", "herring", "skip")
TURN = re.compile(
    r"\b(?:but\b(?! (?:(?:doesn't|didn't|does not) have|has no)\b)|"
    r"(?:however|though|although|instead|actually)\b|(?<![a-z] )wait ?[,.!:—-])",
    re.IGNORECASE,
)
"""These words turn away from what was just said. Premises have `but doesn't have a dog`, and `wait` as a verb."""
_QUOTING = words("given know known told facts premises information context search states says")
_VERBS = words("""has have had is was gets got owns holds paid spent stood earns makes does did doesn't didn't
isn't wasn't must will would also now then = :""")
_PERSONAL_VERBS = words("has had owns paid spent stood earns doesn't didn't")
_LINKS = words("than as what before after")
_LENGTH = re.compile(r"(?:steps?|links?|hops?|relations?|levels?) (?:away|from|removed|below|down)")
"""Before these words a number measures the path: `3 links away from Larry`."""
_NO_NAMES = words("""the a an this that these those it he she they we i you there here each every everyone no
nobody none one who which what how so thus then therefore hence since because and but now next first second
third finally also if as answer total result sum difference step question context problem solution final let
given someone everybody person""")

# A clause is reduced to a shape, one character for each token that matters:
# R reference, # number, + - * / operator, = equals, c comparative, t twice or half.
_KINDS = {
    **dict.fromkeys(words(", ; and but while whereas since because which who meaning giving when if"), "|"),
    **dict.fromkeys(words("so thus therefore hence then means => ->"), ">"),
    **dict.fromkeys(words("more fewer less than"), "c"),
    **dict.fromkeys(words("twice double half"), "t"),
    **dict.fromkeys(words("not doesn't didn't don't isn't wasn't hasn't never cannot can't"), "!"),
    **dict.fromkeys(words("he she they him her his"), "p"),
    **dict.fromkeys(words("is equals gives makes :"), "~"),
    **{sign: sign for sign in "+-*/="},
    **{"plus": "+", "minus": "-", "times": "*", "divided": "/"},
}
_CALCULATION = re.compile(r"#(?:R?[-+*/]R?#)++")
_RESULT = re.compile(r"=#$|=#(?![-+*/ct])[^=]*+$")
_AMOUNT = re.compile(r"#(?=c)|#(?=[-+]?R)|(?<=[R][-+])#")
_OPERATOR = re.compile(r"[-+*/]")
_FORMULA = re.compile(r"(?<![#R])[-+/]|[-+*/](?![#R])|R[-+*/]#[-+*/]")
"""This matches the shape of a sum with an unknown in it."""
_BARE_SUM = re.compile(r" ?(\d++) ?([-+*/]) ?(\d++) ?= ?(\d++)\.?")
_MOST_WORDS_TO_VALUE = 8
_LONGEST_SENTENCE, _LONGEST_KEPT = 50_000, 300


def parse_sentences(text: str, names: NameFinder) -> Iterator[ParsedSentence]:
    """Yield each sentence of a text with its claims."""
    # Models loop, so the same sentence is worth reading only once.
    parsed: dict[str, ParsedSentence] = {}
    for sentence in split_sentences(text):
        written = sentence.text
        # A reply can hold more bare sums than any other claim. They need neither parsing nor keeping.
        if bare := _BARE_SUM.fullmatch(written):
            left, operator, right, result = bare.groups()
            claim = Claim(None, operands=(float(left), float(right)), operators=operator, value=float(result))
            yield ParsedSentence([claim], None, False, set(), written, bare=True)
            continue
        if written.isspace():
            continue
        if written not in parsed:
            parsed[written] = (_kept if len(written) < _LONGEST_KEPT else _respelled_and_parsed)(
                written, names
            )
        yield parsed[written]


def _respelled_and_parsed(written: str, names: NameFinder) -> ParsedSentence:
    respelled = names.with_own_kin(names.with_plain_possessives(written))
    # Only a runaway goes on this long, and each of its clauses would cost time.
    if len(respelled) > _LONGEST_SENTENCE:
        respelled = respelled[:_LONGEST_SENTENCE].rpartition(" ")[0]
    return _parse(respelled, names)


_kept = lru_cache(maxsize=256)(_respelled_and_parsed)
"""Several replies to one problem share most of their sentences."""


def _dismisses(small: str) -> bool:
    return any(map(small.__contains__, _DISMISSAL_HINTS)) and _DISMISSAL.search(small) is not None


class _ClauseParts:
    """This collects the parts of one clause as its tokens are read."""

    __slots__ = (
        "concludes",
        "far",
        "negated",
        "numbers",
        "pronoun",
        "reference",
        "shape",
        "spoken",
        "start",
        "subject",
    )

    def __init__(self, start: int, concludes: bool = False, subject: str | None = None) -> None:
        self.start, self.concludes, self.subject = start, concludes, subject
        self.reference: str | None = None
        self.shape: list[str] = []
        self.numbers: list[float] = []
        self.negated = self.pronoun = self.spoken = self.far = False


def _parse(text: str, names: NameFinder) -> ParsedSentence:
    tokens = TOKEN.findall(text)
    lowered = list(map(str.lower, tokens))
    clauses = _clauses(tokens, lowered, names)
    named = next((clause.subject for clause in clauses if clause.subject), None)
    dismissed: set[str | None] = set()
    if _dismisses(text.lower()):
        subject = None
        for clause, end in zip(clauses, [*(one.start for one in clauses[1:]), len(tokens)], strict=True):
            subject = clause.subject or subject
            if _DISMISSAL.search(" ".join(lowered[clause.start : end])):
                dismissed.add(subject)
    asks = text.endswith("?")
    claims, understood = [], True
    related: _ClauseParts | None = None
    then_named: list[str] = []
    for clause in () if asks else clauses:
        claim = _claim(clause) if clause.shape else None
        if claim and claim.compares:
            related, then_named = clause, []
        elif related and not claim:
            then_named += filter(None, (clause.subject, clause.reference))
        if claim:
            claims.append(claim)
        understood = understood and _is_understood(clause, claim)
    # In `Ana was born 6 years earlier, so she is 46`, the first number is no value.
    understood = understood and not any(
        one.subject and one.value is not None and not one.operands and after.pronoun and after.subject is None
        for one, after in pairwise(claims)
    )
    spoken = asks or any(clause.spoken or clause.pronoun for clause in clauses)
    quotes = not _QUOTING.isdisjoint(lowered)
    turns = related is not None and TURN.search(" ".join(lowered[related.start + 1 :])) is not None
    return ParsedSentence(
        claims, named, quotes, dismissed, text, spoken, understood, turns=turns, then_named=tuple(then_named)
    )


def _is_understood(clause: _ClauseParts, claim: Claim | None) -> bool:
    if claim is None:
        return not clause.numbers
    placed = {claim.amount, claim.value, *claim.operands}
    about_someone = claim.subject is not None or claim.pronoun
    most_references = 2 if claim.operands else 1
    simple = len(claim.operands) <= 2 and clause.shape.count("R") <= most_references
    simple = simple and not _FORMULA.search("".join(clause.shape))
    return about_someone and simple and placed.issuperset(clause.numbers)


def _clauses(tokens: list[str], lowered: list[str], names: NameFinder) -> list[_ClauseParts]:
    """Cut a sentence's tokens into clauses, each with its subject, its numbers and its shape."""
    clause = _ClauseParts(0)
    clauses = [clause]
    last = len(tokens) - 1
    skip = named_at = 0
    calculating = False
    for place, word in enumerate(lowered):
        if place < skip:
            continue
        kind = _KINDS.get(word)
        person = names.person_at(tokens, lowered, place) if word in names.first_tokens else None
        if person is None and kind is None:
            if word.lstrip("-.")[:1].isdecimal():
                if word[0] == "-" and clause.shape[-1:] == ["#"] and lowered[place - 1][-1].isdecimal():
                    clause.shape.append("-")
                    word = word[1:]
                if _LENGTH.fullmatch(" ".join(lowered[place + 1 : place + 3])):
                    continue
                if not clause.numbers:
                    clause.far = place - named_at > _MOST_WORDS_TO_VALUE
                clause.shape.append("#")
                clause.numbers.append(float(word.replace(",", "")))
            elif word in SPELLED and place < last and _spells_quantity(lowered, place):
                clause.shape.append("#")
                clause.numbers.append(SPELLED[word])
            elif word != tokens[place] and word not in _NO_NAMES:
                person = _stranger(tokens, lowered, place, names)
        if person:
            name, skip = person
            linked = place > 0 and lowered[place - 1] in _LINKS
            after = lowered[skip] if skip <= last else ""
            if linked and not clause.shape and clause.subject is None and lowered[place - 1] != "than":
                linked = False
            operand = bool(clause.shape) and clause.shape[-1] in "+-*/="
            # In `double the weight that Ana did`, Ana has a verb but no clause of her own.
            awaited = clause.reference is None and clause.shape[-1:] in (["c"], ["t"])
            speaks = (after in _VERBS or after.endswith("ed")) and not awaited
            if clause.subject is None and not clause.shape and not linked:
                clause.subject, named_at = name, skip
            elif (speaks and not linked and not operand) or (name == clause.subject and not clause.shape):
                clause, named_at, calculating = _ClauseParts(place, clause.concludes, name), skip, False
                clauses.append(clause)
            else:
                clause.reference = clause.reference or name
                clause.shape.append("R")
            clause.spoken |= speaks and after not in ("=", ":")
        elif kind is None:
            continue
        elif kind in "|>":
            if clause.shape:
                clause, calculating = _ClauseParts(place, kind == ">"), False
                clauses.append(clause)
            elif clause.subject is not None and word != "then":
                clause = _ClauseParts(place, kind == ">")
                clauses.append(clause)
            else:
                clause.concludes |= kind == ">"
            if word == "who" and len(clauses) > 1:
                clause.subject, named_at = clauses[-2].reference or clauses[-2].subject, place
        elif kind == "!":
            clause.negated = True
        elif kind == "p":
            clause.pronoun |= not clause.shape
        elif kind == "~":
            if calculating or (word == ":" and clause.numbers):
                clause.shape.append("=")
        else:
            calculating |= kind in "+-*/"
            clause.shape.append(kind)
    return clauses


def _spells_quantity(lowered: list[str], place: int) -> bool:
    """Return whether a number word is a quantity, as in `has seven apples` but not in `is one of`."""
    after = lowered[place + 1]
    return after in ("more", "fewer", "less") or (
        place > 0 and lowered[place - 1] in _PERSONAL_VERBS and after != "of"
    )


def _stranger(tokens: list[str], lowered: list[str], place: int, names: NameFinder) -> tuple[str, int] | None:
    """Return a capitalised word that stands for a person who is not in the problem."""
    if len(tokens[place]) == 1:
        return None
    name, end = names.with_relative(tokens[place], lowered, place + 1)
    after = lowered[end : end + 4]
    if (
        end > place + 1
        or is_first_name(name)
        or (place > 0 and lowered[place - 1] in _LINKS)
        or (after and (after[0] in _PERSONAL_VERBS or "years" in after or "than" in after[2:]))
        or (len(after) > 1 and after[0].endswith("ed") and after[1].isdecimal())
    ):
        return name, end
    return None


def _claim(clause: _ClauseParts) -> Claim | None:
    shape, numbers = "".join(clause.shape), clause.numbers
    layout = _layout(shape)
    if layout is None or (shape == "#" and clause.far and clause.subject):
        return None
    compares, amount, operands, operators, value = layout
    return Claim(
        clause.subject,
        clause.reference,
        compares,
        None if amount is None else numbers[amount],
        tuple(numbers[operands]),
        operators,
        None if value is None else numbers[value],
        clause.negated,
        clause.pronoun,
        clause.concludes,
    )


@lru_cache(maxsize=256)
def _layout(shape: str) -> tuple[bool, int | None, slice, str, int | None] | None:
    """Return whether a shape compares, and which of its numbers are the amount, the operands and the value."""
    shape = shape.lstrip("=")
    # `has 3 more grapes` is neither a value nor a relation to anyone.
    if shape == "#c":
        return None
    if "#" not in shape and not ("t" in shape and "R" in shape):
        return None
    compares = "R" in shape or "c" in shape or "t" in shape
    operands, operators, value, amount = slice(0), "", None, None
    if found := _CALCULATION.search(shape):
        first = shape.count("#", 0, found.start())
        operators = "".join(_OPERATOR.findall(found[0]))
        operands = slice(first, first + len(operators) + 1)
        if shape.startswith("#") and first == 1 and shape[1] != "c":
            value = 0
    if found := _RESULT.search(shape, max(0, shape.rfind("="))):
        value = shape.count("#", 0, found.start())
    elif shape == "#" or shape.startswith(("##c", "#t")):
        value = 0
    if compares and (found := _AMOUNT.search(shape)):
        amount = shape.count("#", 0, found.start())
    if not compares and not operators and value is None:
        return None
    return compares, amount, operands, operators, value
