"""Clauses about the person, and whether one says anything about the rest of the problem."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from astray.task import english
from astray.task.gsm8k import lexicon, verbs
from astray.task.gsm8k.numbers import NUMBER_WORDS

WHO = "\N{OBJECT REPLACEMENT CHARACTER}"
"""This mark stands for the person's name."""

_ADVERB = (
    "(?:(?:also|then|now|currently|usually|normally|typically|recently|just|already|only|still|always|first"
    "|initially|originally|later|finally) )?"
)
_VERB = "|".join(sorted(verbs.NEGATED))
_FRAMES = (
    re.compile(rf"(?P<subject>{WHO}) {_ADVERB}(?P<verb>{_VERB}) "),
    re.compile(rf"\b(?P<subject>[Ii]t) {_ADVERB}(?P<verb>takes|took|costs|will)(?= (?:take )?{WHO} ) "),
    re.compile(
        rf"(?:^|(?<=^If )|(?<=, ))(?P<subject>{WHO}'s (?:[a-z-]+ ){{0,2}}[a-z]*(?:[a-rt-z]|ss)) (?P<verb>{_VERB}) "
    ),
)
_WHEN = re.compile(r"(?:day|week|weekend|month|year|morning|afternoon|evening|night|average)s?$")
_SECOND_VERB = re.compile(rf"\b(?:and|but) {_ADVERB}(?P<verb>{_VERB}) ")
# After these the clause is whole: `Ann buys 3 hats | but`.
_END = re.compile(
    r",? (?:but|because|so|while|since|although|whereas|if|when|(?:and )?then)\b|, which\b|;"
    rf"|,? and {_ADVERB}(?:{WHO}|(?:it|they|each|there|{_VERB})\b)|, (?:{WHO}|how\b|what\b)|[.!?]?$"
)
_ONWARD = "from|for|at|in|on|with|to|during|before|after|over|until|by"
# And after these if a counted noun or a price comes just before: `Ann buys 3 hats | at the fair`.
_EARLY_END = re.compile(
    r"(?:\$[\d,.]*\d(?: each)?|\b(?!(?:times|plus|versus|was|has|his|this|its)\b)[a-z]+[a-rt-z]s"
    r"|\b(?:a|per|each|every) (?:day|week|month|year|hour))"
    rf"(?=, | (?:and|that|which|who|where|last|this|{_ONWARD})\b)"
    rf"|\b[a-z]+s of [a-z]+(?=(?:,|,? and) \d| (?:{_ONWARD})\b)"
)
# Places and times that two people can share without sharing anything that is counted.
_SHARED = re.compile(
    r"\b(?:(?:to|at|from|in|on|during|over|for) the (?:grocery store|store|market|mall|shop|bakery|park|beach|gym"
    r"|library|supermarket|morning|afternoon|evening|weekends?|summer|winter|week|day|month|year)"
    r"(?=$| (?:and|for|on|to|with)\b)|(?:this|last|next) (?:week|weekend|month|year|morning)\b(?! of))"
)
_REFUSED = english.words("""
    the it its they them their this that these those which who whom whose where what how there such same other
    others another rest remaining remainder both also too again either neither any some several few not no
    never only just still already yet until as than fewer less additional extra instead respectively enough
    are were be been being have do costs he she him his her himself herself
    half halves third thirds fourth fifth twice double triple once first second old age ages am pm back
""")
_NOT_A_NOUN = (
    lexicon.PREPOSITIONS
    | lexicon.DETERMINERS
    | lexicon.CONJUNCTIONS
    | english.words("left today yesterday daily")
)
_FIXED_SPAN = re.compile(
    r"\b(?:days|nights) (?:a|per|each|every|of|in)\b|\b(?:months|weeks) (?:a|per|each|every|in a) year"
)
_BAD_SHAPE = re.compile(
    rf"[^a-zA-Z #$%,'/\-{WHO}]|n't|#-#|#%? (?:out )?of\b|# (?:and|or|to|x|by) \$?#|# #|#[ -]times (?!a|per|each|every)"
    r"|#(?:[ -]dollar)? bills?\b|#[ -]day week|from each|\band [a-z]+(?:s|ed) \$?#"
    r"|# (?:hours|minutes) each (?!day|week|night)"
)
_LIST = re.compile(r"[^,]*#[^,]*(?:, \$?#[^,]*)*,? and \$?#[^,]*")
_PERSONAL = lexicon.FEMALE_NOUNS | lexicon.MALE_NOUNS | lexicon.KIN
# `Ann's mother adds 17 cups` and `invites 17 guests` leave it open whose bowl and whose party it is.
_NEEDS_MORE = re.compile(
    r"(?:(?:add|put|plac|set|list|throw|split|keep|remov|invit|giv|send|lend|offer|hand|bring|leav|return|pour|deposit"
    r"|load|mix|suppl|help)(?:e|s|es|ed|ing|y|ies|ied)?|threw|kept|gave|sent|lent|brought|left)"
)
# `Ann's mother eats 17 buns` may leave Ann with fewer.
_USES_UP = re.compile(
    r"\b(?:(?:eat|drink|us|consum|tak|pick|break|burn|borrow|drop|smok|chew|sell|delet|destroy|wast|wash|clean)"
    r"(?:e|s|es|ed|ing)?"
    r"|ate|drank|took|broke|sold)\b"
)
_LEFT_OVER = re.compile(r"\b(?:left|leftovers?|remain\w*|still|last|run out|miss\w*|have|has)\b")
# `Ann's son buys 17 fish` may add to those in Ann's pond.
_ACQUIRES = re.compile(
    r"\b(?:(?:buy|get|plant|grow|purchas|order|mak|bak)(?:e|s|es|ed|ing)?|bought|got|grew|made)\b"
)
_AT_HOME = re.compile(
    r"\b(?:[Ii]n|[Aa]t) (?:the|[\w. ]+'s) (?:house|home|garden|pond|(?:back)?yard|kitchen|fridge)\b"
)
_OWNED = re.compile(r"\b(?:have|has|there)\b")


class Clause(NamedTuple):
    subject: str
    verb: str
    rest: str


def about(sentence: str) -> Iterator[Clause]:
    """Yield the clauses whose subject is the person, or something of theirs, in a sentence marked with `WHO`."""
    # A question's own clause is no statement.
    sentence = re.split(r"\b(?:[Hh]ow|[Ww]hat)\b(?!.*\bif\b)", sentence)[0].rstrip(", ")
    for frame in _FRAMES:
        for match in frame.finditer(sentence):
            before = sentence[: match.start()].lower().split() or [""]
            subject = "It" if match["subject"] == "it" else match["subject"]
            # `The age of Ann is`, `the hats that Ann buys` and `Ann's sister has` are about something else.
            relative = (
                before[-1].isalpha() and before[-1] not in lexicon.OPENERS and not _WHEN.search(before[-1])
            )
            if relative or before[-1] in ("of", "for", "to", "with", "from", "than", "as", "that", "which"):
                continue
            if any(lexicon.among(word, _PERSONAL | lexicon.NEUTRAL_NOUNS) for word in subject.split()):
                continue
            if all(
                word not in _REFUSED | _NOT_A_NOUN and word not in verbs.NEGATED
                for word in subject.split()[1:]
            ):
                yield Clause(subject, match["verb"], sentence[match.end() :])
    if opening := _FRAMES[0].match(sentence):
        for match in _SECOND_VERB.finditer(sentence, opening.end()):
            if not re.search(r"\b(?:that|which|who|the \w+ \w+s|each|it|they)\b", sentence[: match.start()]):
                yield Clause(WHO, match["verb"], sentence[match.end() :])


def starts_of(rest: str) -> list[str]:
    """Return the ways to end a clause, longest first."""
    end = _END.search(rest)
    assert end
    whole = rest[: end.start()]
    shorter = [whole[: early.end()] for early in _EARLY_END.finditer(whole)]
    # A list is kept whole or cut after its first item, since `$9 to teach and $7` is lopsided.
    return [whole, *(start for start in reversed(shorter) if not re.search(r",\s| and ", start))]


def stands_alone(clause: Clause) -> bool:
    """Whether the clause is whole and touches nothing else in the problem. `#` marks each number."""
    subject, verb, rest = clause
    if subject == "It" and " to " not in rest:
        return False
    if _BAD_SHAPE.search(rest) or _FIXED_SPAN.search(rest) or ("," in rest and not _LIST.fullmatch(rest)):
        return False
    if re.search(rf"(?<!^){WHO}(?!'s )", rest.removeprefix("take ")):
        return False
    words = re.findall(r"[a-z]+|\$?#%?", _SHARED.sub("", rest.lower()))
    if words[-1] in lexicon.PREPOSITIONS | lexicon.CONJUNCTIONS:
        return False
    acts = [verb, *words[: next(place for place, word in enumerate(words) if "#" in word)]]
    if any(map(_NEEDS_MORE.fullmatch, acts)) and not re.search(
        rf"(?:^|\b(?:to|in|into|on|from) ){WHO}'s ", rest
    ):
        return False
    for before, word, after in zip(["", *words], words, [*words[1:], "a", "a"], strict=False):
        # `Bob eats 17` and `Bob eats 17 more` leave the noun to the problem: they are the person's eggs.
        if word in ("#", "#%", "more", "dozen") and after in _NOT_A_NOUN and before not in ("of", "per", "a"):
            return False
        if word in _REFUSED or lexicon.among(word, _PERSONAL):
            return False
        if word in NUMBER_WORDS and (word != "dozen" or before not in ("#", "per", "a")):
            return False
        if _is_second_verb(before, word, after):
            return False
    return True


def touches_stock(clause: Clause, sentences: Sequence[str]) -> bool:
    """Whether someone else doing this could be read as adding to, or using up, what the question counts."""
    doing, question = re.split(r"\d", f"{clause.verb} {clause.rest}")[0], sentences[-1]
    if clause.subject != "It" and _USES_UP.search(doing) and _LEFT_OVER.search(question):
        return True
    return bool(_ACQUIRES.search(doing) and _OWNED.search(question) and _AT_HOME.search(" ".join(sentences)))


def _is_second_verb(before: str, word: str, after: str) -> bool:
    if word not in verbs.NEGATED or before in ("", "#", "of", "to", "s", "a", "for", "on", "per"):
        return False
    if word in ("cost", "set") and before != "and" and after in ("of", "for"):
        return False
    # `4 car washes a month` and `3 tomato plants` end in a noun.
    return word in verbs.AUXILIARIES or word == "has" or not word.endswith("s") or "#" in after
