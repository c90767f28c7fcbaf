"""This module prepares a word problem for a second person, or says why that cannot be done safely.

It splits the problem into sentences, finds the one person whom it is about, and replaces that person's pronouns
by the name, so that an added person cannot capture them. Users see the reasons below, with a count of each.
"""

import re
from collections.abc import Sequence

from astray.gsm8k import lexicon
from astray.gsm8k.lexicon import BASES, NEGATED, NUMBER_WORDS, PARTICIPLES
from astray.task import english
from astray.task.english import PAPER_NAMES, PAPER_RELATIVES

FORM = "not statements followed by one question"
NO_PERSON = "no named person"
OTHER_NAMES = "more than one name"
NOT_ASKED = "the question is not about the person"
PRONOUN = "a pronoun is ambiguous"
SHARED = "another person could change the answer"
NO_SENTENCE = "no sentence can be copied as a distractor"
NO_PLACE = "no safe place for a distractor"


class Ineligible(Exception):
    """The problem cannot be rewritten safely. The message is one of this module's reasons."""


# Several rules look back over the text from each word, so their cost grows with its square.
MOST_CHARACTERS = 3000

ASKS = re.compile(
    r"\b(?:[Hh]ow|[Ww]hat)\b|(?:^|, )(?:[Cc]alculate|[Ff]ind|[Dd]etermine|[Cc]ompute)\b",
)
_BREAK = re.compile(r"(?<=[.?!]) (?=[A-Z0-9$])")
_ABBREVIATED = re.compile(r"\b(?:Mr|Mrs|Ms|Dr|Prof|St|Mt|Jr|Sr|No|vs|approx|Rs|[A-Za-z])\.$")
_DUMMY_IT = re.compile(r"\bit (?:will |would )?(?:takes?|took)\b", re.IGNORECASE)
_POINTS_BACK = re.compile(
    r"\b(?:it|its|they|them|their|these|those|both|same|such|former|latter)\b"
    r"|\b(?:this|that)\b(?! (?:week|month|year|morning|weekend)\b)",
    re.IGNORECASE,
)
_LEANS_BACK = re.compile(
    r"\b(?:rest|remain\w*|others?|ones?|half|third|quarter|twice|double|as (?:many|much)|of the)\b|%|/",
    re.IGNORECASE,
)


def split(text: str) -> list[str]:
    """Split a problem into its statements and, last, its question."""
    if len(text) > MOST_CHARACTERS or re.search('["“”]', text):
        raise Ineligible(FORM)
    sentences: list[str] = []
    for piece in _BREAK.split(" ".join(text.replace("’", "'").split())):
        if sentences and _ABBREVIATED.search(sentences[-1]):
            sentences[-1] += f" {piece}"
        else:
            sentences.append(piece)
    if len(sentences) < 2 or "?" in " ".join(sentences).rstrip("?") or not ASKS.search(sentences[-1]):
        raise Ineligible(FORM)
    return sentences


def later_places(sentences: Sequence[str], name: str) -> list[int]:
    """Return the places after the first where a distractor does not capture what the next sentence refers to.

    In `Ann buys 3 hats. Bob buys 17 hats. They cost $5 each.` the price has become Bob's.
    """
    return [place for place in range(1, len(sentences)) if _stands_alone(sentences[place], name)]


def _stands_alone(sentence: str, name: str) -> bool:
    named = re.search(rf"\b{re.escape(name)}\b", sentence)
    if not named or _POINTS_BACK.search(_DUMMY_IT.sub("", sentence)):
        return False
    return not _LEANS_BACK.search(sentence[: named.start()] if ASKS.search(sentence) else sentence)


PEOPLE = lexicon.FEMALE_NOUNS | lexicon.MALE_NOUNS | lexicon.NEUTRAL_NOUNS
_GIVEN = lexicon.WOMEN | lexicon.MEN | lexicon.EITHER
_WORD = re.compile(r"(?:Mr|Mrs|Ms|Miss|Dr)\.? [A-Z][a-z]+\b|[^\W\d_]+")
_GROUP = re.compile(
    r"\b(?:famil(?:y|ies)|household|relatives?|everyone|everybody|among them|between them|(?:all|both) of them"
    r"|I|me|my|we|us|our|you|your)\b|\b(?:You|Your|We|Our|My|Everyone|Everybody)\b"
)
_ASKED_OF_OTHERS = lexicon.KIN | english.words("they their people person everyone else both")
# Whoever shares a home may share what is used in it, and then a relative's share would count too.
_PARTNER = re.compile(r"\b(?:wife|husband|spouse|girlfriend|boyfriend|roommate)s?\b")
# If what Ann's mother buys counts as Ann's, so may what her father buys.
_PROVIDES = re.compile(
    rf"\b(?:{'|'.join(sorted(lexicon.KIN))})s? (?:\w+ )?"
    r"(?:buys?|bought|gets?|got|makes?|made|brings?|brought|bakes?|baked|orders?|ordered|picks?|picked)\b"
)
_SPOKEN_OF = {
    "mother": r"(?:grand|step)?(?:mother|mom|mommy|mum|parent)s?",
    "father": r"(?:grand|step)?(?:father|dad|daddy|parent)s?",
    "son": r"(?:grand|step)?(?:sons?|child|children|kids?)|boys?|bab(?:y|ies)|toddlers?|twins?",
    "neighbor": r"neighbou?r\w*",
}


def person_in(sentences: Sequence[str]) -> str:
    """Return the problem's only name. Any capitalised word that cannot be explained counts as a name."""
    text = " ".join(sentences)
    found = {word for sentence in sentences for word in _names(sentence, text)}
    known = {word for word in found if word in _GIVEN or " " in word or _acts_as_person(word, sentences)}
    if not known:
        raise Ineligible(NO_PERSON)
    if len(found) > 1:
        raise Ineligible(OTHER_NAMES)
    name = known.pop()
    if re.search(rf"\b(?:[Tt]he|[Aa]n?|named|called) {re.escape(name)}\b", text):
        raise Ineligible(NO_PERSON)
    return name


def _names(sentence: str, text: str) -> list[str]:
    names = []
    for match in _WORD.finditer(sentence):
        word, lower, before = match[0], match[0].lower(), sentence[: match.start()]
        if (
            not word[0].isupper()
            or word.removesuffix("s").isupper()
            or lexicon.among(word, lexicon.NOT_PEOPLE)
        ):
            continue
        if word in lexicon.MONTHS_OR_NAMES and re.search(r"\b(?:[Ii]n|[Dd]uring|month of) $", before):
            continue
        if not before and word not in _GIVEN:
            common = re.search(rf"\b{re.escape(lower.removesuffix('s'))}s?\b", text)
            if common or lower in lexicon.OPENERS or lower in NUMBER_WORDS:
                continue
        names.append(word)
    return names


def _acts_as_person(word: str, sentences: Sequence[str]) -> bool:
    """Whether an unlisted word is a name: it does something, and is called `he` or `she`."""
    if lexicon.among(word.lower(), PEOPLE | lexicon.KIN) or word.lower().endswith(("body", "one")):
        return False
    acts = re.search(rf"(?:^|^If |, ){re.escape(word)}(?:'s\b| (?:\w+ly |just |also )?(\w+))", sentences[0])
    does = acts and (not acts[1] or acts[1] in NEGATED or acts[1].endswith("ed"))
    return bool(does and re.search(r"\b(?:[Hh]e|[Ss]he)\b", " ".join(sentences)))


def check_asked_alone(sentences: Sequence[str], name: str) -> None:
    """Refuse a problem unless what is asked belongs to the person, so that nobody else's things can count."""
    asks = ASKS.search(sentences[-1])
    assert asks
    asked = re.split(
        r"\b(?:if|when|after|before|given|assuming|since|once|because|while|considering)\b",
        sentences[-1][asks.start() :],
    )[0]
    if not re.search(rf"\b{re.escape(name)}\b", asked):
        raise Ineligible(NOT_ASKED)
    others = any(lexicon.among(word, _ASKED_OF_OTHERS) for word in re.findall(r"[a-z]+", asked))
    joined = re.search(rf"\b{re.escape(name)} and\b|\band {re.escape(name)} (?:have|together)\b", asked)
    text = " ".join(sentences)
    if (
        others
        or joined
        or any(rule.search(text) for rule in (_GROUP, _PARTNER, _PROVIDES))
        or not relatives(text)
    ):
        raise Ineligible(SHARED)


def relatives(text: str) -> list[str]:
    """Return the paper's four kinship words, less those that the problem speaks of."""
    return [word for word in PAPER_RELATIVES if not re.search(rf"\b(?:{_SPOKEN_OF[word]})\b", text.lower())]


def strangers(name: str, text: str) -> list[str]:
    """Return names that are not in the problem, and cannot be a short form of the person's (Rob or Bob for Robert)."""
    short = name.split()[-1]
    return [
        other
        for other in PAPER_NAMES
        if other[0] != short[0]
        and other[1:].lower() not in short.lower()
        and not re.search(rf"\b{other}\b", text, re.IGNORECASE)
    ]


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
