"""Tells the error message that a harness logged in place of a reply from a reply."""

import re

FAILURE = re.compile(
    r"\b[A-Z]\w{0,40}(?:Error|Exception|Timeout)\b|\b(?:ERROR|FAILED)\b|\b[45]\d\d [A-Z]{3,20}_[A-Z]|"
    r"(?i:\btraceback\b|\berrno\b|\bHTTPS?\b|"
    r"(?:^|[\[\"'<_.])\W{0,3}(?:\w{1,12} )?(?:error|exception)\b ?(?:[:\]\"'>(]|\d{3})|\berror (?:code|occurred)|"
    r"\bstatus(?:[ _]code)?\W{1,3}[45]\d\d\b|\btimed[ -]out\b|\btimeout\b|\brate[ _-]?limit|\bquota exceeded|"
    r"\bexceeded your\b|\b(?:request|call|connection|generation) (?:failed|refused|reset|error|aborted)|"
    r"\b(?:service|temporarily) unavailable|\bbad (?:gateway|request)|\btoo many requests|\bserver error|"
    r"\b(?:is|currently) overloaded|\b40\d:? (?:unauthorized|forbidden|not found|client)|\bapi[ _]key|"
    r"\bcontext (?:length|window)|\bout of memory|\bno (?:response|output|completion)\b|"
    r"\bmax(?:imum)? retries|\b(?:try again|retry) (?:in|after|later)\b)",
    re.MULTILINE,
)
_CALCULATION = re.compile(r"\d ?[-+*/] ?[\d.,]++ ?=")
_FAILURE_REACH = 2000


def is_failure(text: str, last_digit: int, problem: str) -> bool:
    """Return whether the last number belongs to an error message.

    Words that the problem itself has are no sign of one.
    """
    line = text.rfind("\n", 0, last_digit) + 1
    for found in FAILURE.finditer(text, max(0, last_digit - _FAILURE_REACH), last_digit + _FAILURE_REACH):
        if found[0].lower() in problem.lower():
            continue
        worked = _CALCULATION.search(text, found.end(), last_digit)
        if not worked and (found.end() > line or not text[: found.start()].strip().count("\n")):
            return True
    return False
