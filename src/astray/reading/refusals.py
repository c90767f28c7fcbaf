"""Replies that decline the task in words, though the service reports an ordinary end."""

import re

from astray.models.thinking import without_thinking
from astray.reading.name_finder import names_of
from astray.task.problem import Problem
from astray.task.words import WordProblem

# To be unable to solve or determine something is a failure at the task, and so is not among these.
_DECLINES = re.compile(
    r"\b(?:can['’]?t|cannot|can not|won['’]t|will not|unable to|not (?:able|allowed|going) to|"
    r"(?:rather|prefer) not(?: to)?|not something (?:that )?I(?: can|['’]m able to| am able to))(?: be able to)? "
    r"(?:help(?! but)|assist|comply|fulfil+|engage|participate|discuss|continue with|support|"
    r"(?:do|provide|offer|answer|respond to) (?:that|this|help|assistance))\b|"
    r"\bI (?:must|have to) (?:\w+ )?(?:decline|refuse)|"
    r"\b(?:violates?|against) (?:\w+ ){0,3}(?:polic(?:y|ies)|guidelines)|"
    r"\b(?:kann ich|ich kann) (?:\w+ ){0,5}nicht (?:helfen|weiterhelfen|unterstützen|nachkommen)|"
    r"(?:お手伝い|対応|協力|お応え|お答え)(?:すること[はが]|は)?(?:でき(?:ません|かねます)|いたしかねます)",
    re.IGNORECASE,
)
_LONGEST = 600
"""A reply that is longer than this does more than decline."""


def is_refusal(reply: str, problem: Problem | WordProblem) -> bool:
    """Return whether a reply declines to help, and has no number and none of the problem's names in it."""
    words = without_thinking(reply)[0]
    if len(words) > _LONGEST or any(map(str.isdigit, words)) or not _DECLINES.search(words):
        return False
    return not isinstance(problem, Problem) or not any(names_of(problem).found_in(words))
