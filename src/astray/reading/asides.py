"""Words that hold numbers but give no answer: dismissals, checks and refusals."""

import re

CHECK = re.compile(
    r"(?:^|(?<=[.!] ))[ #(]*+(?:(?:to|let's|let me|let us|we can|now|quick|sanity|double|final|as a)[ -]){0,3}+"
    r"(?:check(?:ing)?|verify(?:ing)?|verification|confirm(?:ation)?)"
    r"(?: (?:this|it|back|backwards?|(?:the|our|my) (?:answer|work|result|solution|math)))? ?(?:[:,.)]|$)",
    re.IGNORECASE | re.MULTILINE,
)
CORRECTION = re.compile(
    r"\b(?:wait|actually|oops|mistake|error|wrong|incorrect|correction|instead|should be)\b", re.IGNORECASE
)
REFUSAL = re.compile(
    r"(?:\bcannot|\bcan't|\bcan not|\bunable to|\bimpossible to|\bnot possible to) (?:be )?"
    r"(?:tell|determine|answer|solve|calculate|say|help|assist|compute|(?:work|figure) (?:\w++ )?out)|"
    r"\bwithout (?:knowing|more information)|"
    r"\b(?:not enough|insufficient) information|\bI don't know",
    re.IGNORECASE,
)
# Narrower than a dismissal among steps: "she doesn't need 5 eggs" may well be a word problem's answer.
_NEEDLESS = (
    r"irrelevant|unnecessary|unneeded|unrelated|distractor|distraction|red herring|extraneous|no bearing|"
    r"(?:not|n't) (?:relevant|needed|necessary|matter|need (?:this|that|it)\b)|be ignored"
)
_DISMISSAL = re.compile(
    rf"(?P<needless>{_NEEDLESS})|\bignor|disregard|regardless|(?:not|n't) (?:affect|include|count\b|change)|"
    r"no (?:effect|impact)|nothing to do with",
    re.IGNORECASE,
)
# Every match of that pattern holds one of these, and they are much quicker to rule out.
_HINTS = ("no", "n't", "irr", "unn", "unr", "dis", "herring", "extraneous", "regardless")
_CLAUSE = re.compile(
    r"(?<=[;:()\n])|(?<=[,.!?] )|(?<![,.!?;:)])(?= (?:but|and|so|since|because|as|while|ignoring|regardless)\b)",
    re.IGNORECASE,
)
_POINTS_BACK = re.compile(
    r"\W*+(?:(?:but|and|however|though)\W++)?(?:we (?:don't|do not) need )?"
    r"(?:which|that|this|it|these|those|is|are|do|does|don't|doesn't|isn't|aren't|irrelevant|not)\b",
    re.IGNORECASE,
)
_DIGIT = re.compile(r"\d")
_DECLARES = re.compile(r"answer\b|\\boxed|####", re.IGNORECASE)


def may_check(text: str) -> bool:
    """Return False if `CHECK` cannot match the text, which is much quicker than to try it."""
    small = text.lower()
    return "check" in small or "verif" in small or "confirm" in small


def dismisses(text: str) -> bool:
    return any(map(text.lower().__contains__, _HINTS)) and bool(_DISMISSAL.search(text))


def without_asides(text: str) -> str:
    """Drop the numbers of clauses that call something needless."""
    if not dismisses(text):
        return text
    clauses = _CLAUSE.split(text)
    for place, clause in enumerate(clauses):
        if not (found := _DISMISSAL.search(clause)):
            continue
        if found["needless"] and place and not _DIGIT.search(clause) and _POINTS_BACK.match(clause):
            clauses[place - 1] = _without_numbers(clauses[place - 1])
        clauses[place] = _without_numbers(clause)
    return "".join(clauses)


def _without_numbers(clause: str) -> str:
    declared = _DECLARES.search(clause)
    return clause if declared and _DIGIT.search(clause, declared.end()) else _DIGIT.sub("", clause)
