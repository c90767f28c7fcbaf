"""The one person whom a problem is about, and who else can be added to it."""

import re
from collections.abc import Sequence

from astray.task import english
from astray.task.gsm8k import lexicon
from astray.task.gsm8k.numbers import NUMBER_WORDS
from astray.task.gsm8k.reasons import NO_PERSON, NOT_ASKED, OTHER_NAMES, SHARED, Ineligible
from astray.task.gsm8k.sentences import ASKS
from astray.task.gsm8k.verbs import NEGATED
from astray.task.names import PAPER_NAMES, PAPER_RELATIVES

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
