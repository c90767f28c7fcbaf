"""From text back to a problem."""

from astray.task.domains import OUTSIDE, TOPICS
from astray.task.domains.counting import Counting, read_counting
from astray.task.problem import Problem


def parse(text: str) -> Problem:
    """Read a problem back from its text, in any domain."""
    counting = [one for one in TOPICS.values() if isinstance(one, Counting)]
    return parse_worded(text) or read_counting(text, counting)


def parse_worded(text: str) -> Problem | None:
    """Read the last problem of a prompt, or return None unless it is in a domain that is not made of topics."""
    worded = (one for one in (*TOPICS.values(), *OUTSIDE.values()) if not isinstance(one, Counting))
    return next(filter(None, (domain.read(text) for domain in worded)), None)
