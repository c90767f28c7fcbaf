"""Verb forms, and how each is negated."""

from astray.task.english import words

_REGULAR = words("""
accept add adopt allocate allow answer arrange attend bake bike book borrow brew budget burn call capture
carry catch change charge chase chew clean climb collect color complete consume contain cook count cover
create cycle dance decide decorate delete deliver deposit destroy discover donate download dream earn edit
empty enter estimate exercise expect feature fill finance finish fix fold follow gather grade guess hand
harvest help hike hire hope host hunt inherit inspect install intend invest invite jump kick kill knit last
launch learn lift like list listen live load look love manage manufacture measure mix move mow need obtain
offer open operate order owe own pack paint pass peel perform pick place plant play plow post pour practice
prepare print process produce pull pump purchase push raise reach receive record recycle remove rent repair
require reserve return roll row sail save score serve sew shovel sign skate slice smoke snack solve stack
start stay stock store stream study supply trade train transport travel try tutor type upload use visit wait
walk want wash waste watch water weed weigh wish work
""")
_PAST = dict(
    pair.split("/")
    for pair in words("""
    babysit/babysat begin/began bring/brought build/built buy/bought catch/caught choose/chose dig/dug do/did
    draw/drew drink/drank drive/drove drop/dropped eat/ate feed/fed find/found fly/flew get/got give/gave
    go/went grow/grew have/had hold/held jog/jogged keep/kept knit/knitted leave/left lose/lost make/made
    pay/paid plan/planned ride/rode run/ran see/saw sell/sold send/sent sing/sang sleep/slept spend/spent
    stop/stopped swim/swam take/took teach/taught throw/threw wear/wore win/won withdraw/withdrew write/wrote
    break/broke chop/chopped grab/grabbed lay/laid lend/lent shoot/shot skip/skipped wrap/wrapped
    """)
)
# Their past is spelled like their base, so after a singular subject the bare form is the past.
_UNCHANGING = words("cost cut hit put read set split")
AUXILIARIES = {
    "is": "isn't",
    "was": "wasn't",
    "can": "can't",
    "could": "couldn't",
    "will": "won't",
    "would": "wouldn't",
}
BASES = _REGULAR | _UNCHANGING | frozenset(_PAST)


def _present(base: str) -> str:
    if base == "have":
        return "has"
    if base[-1] == "y" and base[-2] not in "aeiou":
        return f"{base[:-1]}ies"
    return f"{base}es" if base.endswith(("s", "x", "ch", "sh", "o")) else f"{base}s"


def _past(base: str) -> str:
    if base in _PAST or base in _UNCHANGING:
        return _PAST.get(base, base)
    if base[-1] == "y" and base[-2] not in "aeiou":
        return f"{base[:-1]}ied"
    return f"{base.removesuffix('e')}ed"


NEGATED = {
    **{_present(base): f"doesn't {base}" for base in BASES},
    **{_past(base): f"didn't {base}" for base in BASES},
    **AUXILIARIES,
}
"""This maps each form that can follow a singular subject to its negation."""
PARTICIPLES = frozenset(map(_past, BASES)) | words(
    "been begun chosen done drawn driven eaten given gone gotten grown ridden run seen taken written"
)


def negated(verb: str, following: str) -> str | None:
    """Return the words that replace the verb to negate it, or None if its form or its role is unknown."""
    if verb in ("has", "had") and (following in PARTICIPLES or following.endswith("ed")):
        return f"{verb}n't"
    if verb in ("has", "had", "does", "did") and following.isalpha():
        # `has already sold` and `does sell` take another negation than `has a` and `has to`.
        return NEGATED[verb] if following in ("a", "an", "to", "about", "around") else None
    return NEGATED.get(verb)
