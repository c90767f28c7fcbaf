"""The one migration of run folders. It gives a folder of format 1 or 2, as it is loaded, what those did not save.

The folder changes only if the run goes on, and its replies never do.

Such a run's `overlap` had no matched stranger, which its verdict says. The cues of its search are judged by the
rule that it stopped on, and its controls are `not-run`.
"""

import json
import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ConfigDict

from astray.backends.base import Result
from astray.experiments.base import Arm, Stopped
from astray.experiments.trials import STEP_PREMISES
from astray.runs.manifest import (
    FORMAT,
    PROBLEMS,
    Manifest,
    SavedOptions,
    Settings,
    consistent,
    phrases_in_use,
)
from astray.task.heuristics import BASE

_SUBJECT = re.compile(r"\S+'s \w+|\S+")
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


class _OldFields(BaseModel):
    """The fields of an old manifest that have another form today. The rest are kept as they are."""

    model_config = ConfigDict(extra="allow")

    format: int
    settings: Settings
    problems_sha256: str
    """In format 2 this left out the graphs of scored problems, and `file_sha256` was the file's hash."""
    file_sha256: str | None = None
    options: list[str]
    """Flags, each followed by its value."""


def migrated_manifest(content: str, folder: Path) -> Manifest:
    old = _OldFields.model_validate_json(content)
    changed = {
        "format": FORMAT,
        "first_format": old.format,
        "settings": old.settings.with_arms([_with_stages(arm) for arm in old.settings.arms]),
        "problems_sha256": old.file_sha256 or old.problems_sha256,
        "rounds": [[arm.n for arm in old.settings.arms]],
        "options": _options_in(old.options),
    }
    manifest = consistent(Manifest.model_validate({**(old.model_extra or {}), **changed}))
    add_old_wording(manifest, folder)
    return manifest


def _with_stages(arm: Arm) -> Arm:
    """A search of format 2 had two stages. The second asked each cue alone beside `base`, on one branch."""
    blocks = [
        block if block.conditions == (BASE,) else block._replace(stage="paired", branches=1)
        for block in arm.blocks
    ]
    return arm.model_copy(update={"blocks": tuple(blocks)})


def _options_in(words: Sequence[str]) -> SavedOptions:
    if len(words) % 2:
        raise ValueError("an option has no value")
    pairs = list(zip(words[::2], words[1::2], strict=True))
    options: SavedOptions = {
        flag.removeprefix("--").replace("-", "_"): value for flag, value in pairs if flag != "--plugin"
    }
    if plugins := [value for flag, value in pairs if flag == "--plugin"]:
        options["plugins"] = plugins
    return options


def add_old_wording(manifest: Manifest, folder: Path) -> None:
    """Give each plan the words that requested a step, and say where the reply was ended. All runs then had the same."""
    protocol = manifest.settings.protocol
    for place, (arm, plan) in enumerate(zip(manifest.settings.arms, manifest.plans, strict=True)):
        if arm.free or protocol == "score":
            continue
        first = _first_problem(folder / PROBLEMS, place)
        phrases = dict(zip(_PHRASES, _OTHER_LANGUAGES.get(arm.domain, _ENGLISH), strict=True))
        with suppress(LookupError, TypeError):  # Only a plugin's domain is saved with its problems.
            phrases |= first["structure"]["domain"]["phrases"]
        plan.asking = {name: phrases[name] for name in phrases_in_use(arm, protocol)}
        may_be_large = arm.design.adaptive or arm.data or len(first.get("premises", ())) > STEP_PREMISES
        plan.short_steps = protocol == "continue" or (arm.max_tokens is None and bool(may_be_large))


def _first_problem(problems: Path, place: int) -> dict[str, Any]:
    """Read an arm's first record. It is empty if the file is damaged, which is reported where the file is needed."""
    start = b'{"arm":%d,' % place
    with suppress(OSError, ValueError), problems.open("rb") as file:
        return dict(json.loads(next((line for line in file if line.startswith(start)), b"")))
    return {}


def with_reasons_for_stopping(
    manifest: Manifest, reasons: Callable[[], Sequence[Stopped | None]]
) -> Manifest:
    """An old search saved only that it had settled, so its `reasons` are worked out from its replies."""
    if manifest.ended != "settled" or all(plan.stopped for plan in manifest.plans):
        return manifest
    return manifest.with_ending("settled", reasons())


def add_evidence_of_thinking(result: Result, model: str) -> None:
    """Format 1 counts thinking tokens only in a trial's bill, and does not mark summaries."""
    for reply in result.replies:
        if result.spent and reply.thinking_tokens is None and not reply.summarised:
            reply.thinking_tokens = result.spent.reasoning_tokens or None
            reply.summarised = bool(reply.reasoning) and model.startswith(("anthropic:", "gemini:"))


def links_in(sentences: Sequence[str]) -> list[tuple[str, str | None]]:
    """Find each premise's subject and reference, since format 1 has no graph of a scored problem.

    In every domain of that format, a premise opens with its subject and names its reference.
    """
    subjects = [_SUBJECT.findall(sentence)[0] for sentence in sentences]
    longest_first = sorted(subjects, key=len, reverse=True)
    links = []
    for subject, sentence in zip(subjects, sentences, strict=True):
        rest = sentence[len(subject) :]
        named = (one for one in longest_first if one in rest and re.search(rf"\b{re.escape(one)}\b", rest))
        links.append((subject, next(named, None)))
    return links
