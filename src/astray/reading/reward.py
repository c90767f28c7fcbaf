"""A reward for reinforcement learning, with the signature that TRL's GRPO trainer calls."""

import re
from collections.abc import Mapping, Sequence
from functools import lru_cache

from astray.errors import UsageError
from astray.reading.records import is_correct
from astray.reading.solutions import read_solution
from astray.task import text
from astray.task.problem import Problem

_WITH_A_DETOUR = 0.5
_LONGEST = 100_000
_MOST_NUMBERS_A_PREMISE = 30
"""A completion that is longer, or has more numbers than this for each premise, gets nothing and is not read."""
_NUMBER = re.compile(r"[0-9]+")
_CALCULATION = re.compile(r"[0-9] ?[-+−] ?[0-9]{1,9} ?= ?(-?[0-9]{1,9})")


def reward(prompts: Sequence[object], completions: Sequence[object], **columns: object) -> list[float]:
    """Score solutions to the problems of `astray generate --format prompt`.

    A right answer gets 1 if its solution shows every needed step and no other. With needless steps, it gets half of
    the share of its steps that were needed. A calculation whose result is not on the path counts as such a step.
    Anything else gets 0: a wrong answer, a right one without its steps, or a reply that cannot be read. Thinking in
    tags is not read. Prompts and completions are texts, or lists of messages.
    """
    return [
        _reward(_problem_in(_text_of(prompt, "user")), _text_of(completion, "assistant"))
        for prompt, completion in zip(prompts, completions, strict=True)
    ]


def _reward(problem: Problem, completion: str) -> float:
    visible = completion.rpartition("</think>")[2]
    most_numbers = _MOST_NUMBERS_A_PREMISE * len(problem.premises)
    if len(completion) > _LONGEST or len(_NUMBER.findall(visible)) > most_numbers:
        return 0.0
    reading, (given, *path) = read_solution(completion, "stop", problem), problem.solution()
    needed, taken = set(path), [step.premise for step in reading.steps if step.premise != given]
    if reading.status != "ok" or not is_correct(reading, text.answer(problem)) or not needed <= set(taken):
        return 0.0
    steps = max(len(taken), len(needed) + _stray_calculations(problem, visible))
    if reading.minimal and steps == len(needed):
        return 1.0
    return _WITH_A_DETOUR * len(needed) / max(steps, len(needed) + 1)


def _stray_calculations(problem: Problem, reply: str) -> int:
    """Count the calculations whose result is no value on the path. The reader sees none that names no subject."""
    values = problem.facts(problem.solution()).values()
    return sum(int(result) not in values for result in _CALCULATION.findall(reply))


@lru_cache(maxsize=1024)
def _problem_in(prompt: str) -> Problem:
    try:
        return text.parse(prompt)
    except UsageError as error:
        raise UsageError(
            f"astray.reward scores only the prompts of astray generate --format prompt. {error}"
        ) from None


def _text_of(given: object, role: str) -> str:
    """Return a text as it is, or else the text of the messages in one role."""
    if isinstance(given, str):
        return given
    if isinstance(given, Mapping):
        is_wanted = given.get("role", role) == role
        return _text_of(given.get("content", given.get("text")), role) if is_wanted else ""
    if isinstance(given, list | tuple):
        return "\n".join(filter(None, (_text_of(part, role) for part in given)))
    return ""
