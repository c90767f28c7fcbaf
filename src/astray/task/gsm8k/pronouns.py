"""A person's pronouns replaced by the name, so that an added person cannot capture them."""

import re
from collections.abc import Sequence

from astray.task import english
from astray.task.gsm8k import lexicon
from astray.task.gsm8k.numbers import NUMBER_WORDS
from astray.task.gsm8k.reasons import PRONOUN, Ineligible
from astray.task.gsm8k.verbs import BASES, NEGATED, PARTICIPLES

_PRONOUN = re.compile(r"\b([Hh]e|[Ss]he|[Hh]i[ms]|[Hh]ers?|(?:[Hh]im|[Hh]er)self)\b('\w+)?")
_ROLE = re.compile(
    r"\b(?:[Aa]n?|[Tt]he|[Hh]is|[Hh]er|\w+'s) (?:\w+ )?\w{2,}(?:er|or|ist|ian|man|ant|ent) (\w+)"
)
# None of `is a baker`, `per student` and `dog food` brings anyone in.
_NOBODY = re.compile(
    r"\b(?:is|as|be|being|become) an? (?:[\w-]+ )??\w+(?=[.,]| (?:and|at|in|who)\b)|\b(?:per|[Ee]ach|[Ee]very) \w+"
    r"|\b(?:dog|cat|pet|baby|student) (?:food|store|shop|treats|toys|loans?|walking)\b"
    r"|\b(?:king|queen|twin)[ -](?:sized?|beds?|sets?)\b"
)
_NO_NOUN = (
    lexicon.PREPOSITIONS
    | lexicon.DETERMINERS
    | lexicon.CONJUNCTIONS
    | english.words("again anything is nothing something today tomorrow was yesterday")
)
# `her` after one of these may be an object although a noun or a number follows: `gave her flowers`.
_TWO_OBJECTS = re.compile(
    r"(?:giv|pay|charg|cost|tak|sav|ow|lend|loan|leav|send|offer|buy|get|earn|last|tell|let|help|mak|bring|sell"
    r"|hand|show|ask|teach|award|promis|bill|fin|net|win|see|watch|keep|grant|allow|serv|feed|bak|cook|find)"
    r"(?:e|s|es|ed|ing|ting)?|gave|given|paid|took|taken|lent|left|sent|bought|got|told|made|brought|sold|taught"
    r"|won|saw|kept|fed|found"
)
_MAYBE_ADVERB = english.words(
    "all almost approximately away back daily down enough exactly extra half home just last less monthly more"
    " much nearly next off only out right roughly twice up weekly"
)
_BEFORE_VERB = english.words(
    "also can decided decides going had has is must need needs planning plans then to usually want wanted wants will"
)
_TIME = re.compile(r"(?:time|second|minute|hour|day|week|month|year)s?")


def resolved(sentences: Sequence[str], name: str) -> list[str]:
    """Replace pronouns by the name. Reflexives and `on her own` stay: they are tied to their clause's subject."""
    _check_one_referent(" ".join(sentences), name)
    return [_PRONOUN.sub(lambda match: _replacement(match, name), sentence) for sentence in sentences]


def _check_one_referent(text: str, name: str) -> None:
    pronouns = list(_PRONOUN.finditer(text))
    if not pronouns:
        return
    genders = {match[1].lower().startswith(("she", "her")) for match in pronouns}
    if name in lexicon.WOMEN or (name.startswith(("Mrs", "Ms", "Miss")) and " " in name):
        genders.add(True)
    elif name in lexicon.MEN or name.startswith(("Mr ", "Mr.")):
        genders.add(False)
    rivals = lexicon.NEUTRAL_NOUNS | (lexicon.FEMALE_NOUNS if True in genders else lexicon.MALE_NOUNS)
    if len(genders) > 1:
        raise Ineligible(PRONOUN)
    # A sentence that starts with the name as its subject gives the pronoun back to the person.
    fresh = re.compile(rf"(?:^|[.!] )(?:If |Then |[\w ]+, )?{re.escape(name)} (?!and\b)")
    for pronoun in pronouns:
        before = text[: pronoun.start()]
        before = before[max((match.start() for match in fresh.finditer(before)), default=0) :]
        before = _NOBODY.sub("", before)
        acts = any(match[1] in NEGATED and match[1] not in ("is", "was") for match in _ROLE.finditer(before))
        if acts or rivals.intersection(re.findall(r"[a-z]+", before.lower())):
            raise Ineligible(PRONOUN)


def _replacement(match: re.Match[str], name: str) -> str:
    pronoun, ending = match[1].lower(), match[2]
    before = re.findall(r"[\w']+", match.string[: match.start()])
    after = [*re.findall(r"\$?\w[\w'-]*(?:[.,/]\d+)*|\S", match.string[match.end() :]), ".", "."]
    if pronoun.endswith("self") or (after[0] == "own" and before[-1:] in (["on"], ["On"], ["of"])):
        return match[0]
    if after[0] == "/" or (after[0] == "or" and _PRONOUN.fullmatch(after[1])):
        raise Ineligible(PRONOUN)
    if ending:
        return f"{name} {_uncontracted(ending, after)}"
    owns = pronoun in ("his", "hers") or (pronoun == "her" and _is_possessive(before, after, name))
    return f"{name}'s" if owns else name


def _uncontracted(ending: str, after: Sequence[str]) -> str:
    word = after[1] if after[0] in ("already", "also", "just", "not", "only", "still") else after[0]
    if ending == "'ll":
        return "will"
    if ending == "'s" and word in ("got", "been", "had"):
        return "has"
    if ending == "'s" and (word.endswith("ing") or word[0].isdigit() or word in _NO_NOUN | {"able"}):
        return "is"
    if ending == "'d" and (word in BASES) != (word in PARTICIPLES):
        return "would" if word in BASES else "had"
    raise Ineligible(PRONOUN)


def _is_possessive(before: Sequence[str], after: Sequence[str], name: str) -> bool:
    word = after[0]
    if word in _NO_NOUN or not (word[0].isalnum() or word[0] == "$"):
        return False
    if not before:
        return True
    verb = before[-1].lower()
    counted = word[0].isdigit() or word[0] == "$" or word in NUMBER_WORDS
    if _TWO_OBJECTS.fullmatch(verb):
        subject = next((one for one in reversed(before[:-1]) if one not in _BEFORE_VERB), "")
        if subject.lower() in ("she", name.split()[-1].lower()):
            # Had she been her own object, the word would be `herself`.
            return True
        if counted and subject not in ("and", "or", "but", "") and before[-2] != "to" and verb[-3:] != "ing":
            return False
        raise Ineligible(PRONOUN)
    if word in _MAYBE_ADVERB or counted:
        closed = after[1] in _NO_NOUN or not after[1][0].isalnum() or _TIME.fullmatch(after[1])
        if word in ("home", "back") and verb in lexicon.PREPOSITIONS:
            return True
        if closed or (counted and verb not in lexicon.PREPOSITIONS):
            raise Ineligible(PRONOUN)
    return True
