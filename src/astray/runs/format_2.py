"""What a folder of format 1 or 2 lacks: the words that requested a step, and where the reply was ended."""

import json
from contextlib import suppress
from pathlib import Path
from typing import Any

from astray.experiments.base import Arm
from astray.models.base import GenerateRequest
from astray.task.domains import topic_named
from astray.trials.requests import STEP_PREMISES, ForkTrial

_STEP_TOKENS = 256
_PHRASES = ("first_step", "next_step", "search_first_step", "search_next_step")
_ENGLISH = (
    "Write only the first step.",
    "Write only the next step.",
    "Search, and then write only the first step.",
    "Search, and then write only the next step.",
)
_OTHER_LANGUAGES = {
    "apples-de": (
        "Schreibe nur den ersten Schritt.",
        "Schreibe nur den nächsten Schritt.",
        "Suche, und schreibe dann nur den ersten Schritt.",
        "Suche, und schreibe dann nur den nächsten Schritt.",
    ),
    "apples-ja": (
        "最初の手順だけを書いてください。",
        "次の手順だけを書いてください。",
        "探索してから、最初の手順だけを書いてください。",
        "探索してから、次の手順だけを書いてください。",
    ),
}


def phrases_sent(arm: Arm, first: dict[str, Any]) -> dict[str, str]:
    """The phrases that asked for a step, by their names in `Phrases`. `first` is the arm's first problem."""
    phrases = dict(zip(_PHRASES, _OTHER_LANGUAGES.get(arm.domain, _ENGLISH), strict=True))
    with suppress(LookupError, TypeError):  # Only a plugin's domain is saved with its problems.
        phrases |= first["structure"]["domain"]["phrases"]
    return phrases


def had_short_steps(arm: Arm, protocol: str, first: dict[str, Any]) -> bool:
    """Whether a reply at one of the arm's forks may have ended sooner than it would today."""
    if arm.free or protocol not in ("continue", "ask"):
        return False
    may_be_large = arm.design.adaptive or arm.data or len(first.get("premises", ())) > STEP_PREMISES
    return protocol == "continue" or (arm.max_tokens is None and bool(may_be_large))


def first_problem(problems: Path, place: int) -> dict[str, Any]:
    """The first record of an arm. It is empty if the file is damaged, which is reported where the file is needed."""
    start = b'{"arm":%d,' % place
    with suppress(OSError, ValueError), problems.open("rb") as file:
        return dict(json.loads(next((line for line in file if line.startswith(start)), b"")))
    return {}


class ShortStepTrial(ForkTrial):
    """A trial whose reply ends as those of its run did: at a fixed limit, and after a forced line with the next."""

    @classmethod
    def of(cls, trial: ForkTrial, arm: Arm) -> "ShortStepTrial":
        return cls(*trial._replace(max_tokens=arm.max_tokens or _STEP_TOKENS))

    def continue_request(self, search: str | None = None) -> GenerateRequest:
        request = super().continue_request(search)
        if not request.prompt.prefill:
            return request
        line_end = topic_named(self.twin.problem.topic).step[-1] + "\n"
        return request._replace(stop=(line_end, *request.stop))
