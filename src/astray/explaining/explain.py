"""This module checks that a run can be explained, chooses its trials, and measures those that are missing.

A run under `continue` or `ask` is explained on the prompts of `score`, and has no scores to check the lens against.
Under the remedy `backward`, the stored search is part of the prompt, and `base` has no patches.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from astray.backends.registry import kind_of, location_of
from astray.errors import UsageError
from astray.experiments.base import Arm
from astray.experiments.trials import ForkTrial, Key, Reply, fork_trials
from astray.explaining.summary import Explained, read_explained
from astray.models.base import ScoreRequest
from astray.models.hf import open_hf, thinking_refusal
from astray.options.side_commands import ExplainOptions
from astray.runs.folder import locked
from astray.runs.manifest import Manifest, load_manifest
from astray.runs.outdated import arms_as_asked, require_plugins
from astray.runs.progress import progress_bar
from astray.runs.results import read_results
from astray.runs.studies import runs_in
from astray.task.draw import Draw
from astray.task.heuristics import BASE, cues_in

if TYPE_CHECKING:
    from astray.models.hf.backend import HFModel

WATCHED_CELLS = 3
"""This is the fewest cells of each problem in which the lens and attention are read. They cost little."""


class AnsweredTrial(NamedTuple):
    """This is a trial with the run's reply to it."""

    trial: ForkTrial
    reply: Reply

    @property
    def request(self) -> ScoreRequest:
        return self.trial.score_request(self.reply.search)

    def candidates(self, premises: Sequence[int]) -> tuple[str, ...]:
        forms, every = len(self.trial.verbs), self.request.candidates
        return tuple(every[premise * forms + form] for premise in premises for form in range(forms))


class TwinPair(NamedTuple):
    """This is a pair of twins at one distance. A run with no cue has only `base`."""

    base: AnsweredTrial
    cued: AnsweredTrial | None


@dataclass(frozen=True)
class Selection:
    arm: int
    index: int
    seed: int
    changed: list[TwinPair]
    """These are the cells that get patches and knock-outs."""
    watched: list[TwinPair]


def sample(folder: Path, manifest: Manifest, place: int, arm: Arm, n: int, cells: int) -> list[Selection]:
    """Return the arm's first `n` finished problems, those with the same worked examples together."""
    replies: dict[int, dict[Key, Reply]] = {}
    for result in read_results(folder, manifest):
        if result.arm == place:
            for reply in result.replies:
                replies.setdefault(result.index, {}).setdefault(reply.key, reply)
    indices = sorted(sorted(replies)[:n], key=lambda index: index % arm.example_sets)
    trials = {index: fork_trials(arm, index) for index in indices}
    sampled = []
    for index in indices:
        dealt = _cells_in_turn(arm, index, trials[index], replies[index])
        changed, watched = (
            [cell for cell in part if cell] for part in (dealt[:cells], dealt[cells:WATCHED_CELLS])
        )
        if changed:
            sampled.append(Selection(place, index, arm.seed, changed, watched))
    return sampled


def _cells_in_turn(
    arm: Arm, index: int, trials: list[ForkTrial], replies: dict[Key, Reply]
) -> list[TwinPair | None]:
    """Return the problem's cells in turn. None stands for one whose search the model did not finish.

    In each round of as many problems as there are cells, every cell takes every turn once.
    From round to round, a cell moves on to the next branch.
    """
    asked: dict[tuple[int, str], list[AnsweredTrial | None]] = {}
    for trial in trials:
        reply = replies.get(trial.key)
        usable = reply and not (reply.search is not None and reply.lost)
        asked.setdefault((trial.fork.distance, trial.twin.condition), []).append(
            AnsweredTrial(trial, reply) if reply and usable else None
        )
    # At distance 1 the right premise names the goal, so there is nothing to look ahead for.
    deck = [cell for cell in asked if cell[0] > 1 and cell[1] in (cues_in(arm.conditions) or [BASE])]
    if not deck:
        return []
    lap, turn = divmod(index, len(deck))
    order = Draw(arm.seed, lap, "explain/cells").shuffled(deck)
    order = order[turn:] + order[:turn]
    branch = (lap + deck.index(order[0])) % len(asked[order[0]])
    dealt: list[TwinPair | None] = []
    for distance, condition in order:
        base, cued = asked[distance, BASE][branch], asked[distance, condition][branch]
        dealt.append(TwinPair(base, None if condition == BASE else cued) if base and cued else None)
    return dealt


def explain_run(folder: Path, options: ExplainOptions, *, progress: bool) -> None:
    if (runs := runs_in(folder)) != [folder]:
        raise UsageError(f"{folder} is a study. Give one of its runs: {', '.join(map(str, runs))}.")
    manifest = load_manifest(folder)
    _check_explainable(folder, manifest)
    require_plugins([arm for arm in manifest.settings.arms if not arm.free])
    with locked(folder):
        if todo := _unexplained(folder, manifest, options.n, options.cells):
            backend = _open(options.model or manifest.settings.model, options.device, manifest)
            _measure(folder, manifest, backend, todo, options.cells, progress)


def _check_explainable(folder: Path, manifest: Manifest) -> None:
    if not kind_of(spec := manifest.settings.model).weights:
        raise UsageError(
            f"{folder} is a run of {spec}, whose layers cannot be seen. Make a run with --model hf:ID-or-folder."
        )
    if thinking_refusal(manifest.settings.identity.get("reasoning_effort"), "score"):
        raise UsageError(
            f"In {folder} the model thought before each reply, so its pick is not made at the fork. "
            "Explain a run with --reasoning-effort none."
        )
    if all(arm.free for arm in manifest.settings.arms):
        raise UsageError(
            f"In {folder} the model wrote whole solutions, so there is no fork to look at. "
            "Explain a run of horizon, stepwise or crowded."
        )
    if any(arm.design.adaptive for arm in manifest.settings.arms):
        raise UsageError(f"{folder} is from astray measure, whose contexts differ. Explain a run of horizon.")
    if any(arm.has_tools for arm in manifest.settings.arms):
        raise UsageError(
            f"{folder} has tools, and explain looks only at premises in text. Explain another domain."
        )
    if any(arm.question == "direct" for arm in manifest.settings.arms):
        raise UsageError(
            f"{folder} asks the direct question, which has no step to look at. Explain a run without it."
        )
    if any(arm.data for arm in manifest.settings.arms if not arm.free):
        raise UsageError(
            f"The problems of {folder} came from --data, and may lack the twins and controls that explain needs. "
            "Explain a run of generated problems."
        )


def _unexplained(folder: Path, manifest: Manifest, n: int, cells: int) -> list[Selection]:
    places = [place for place, arm in enumerate(manifest.settings.arms) if not arm.free]
    asked = arms_as_asked(folder, manifest, places)
    sampled = [one for place, arm in asked.items() for one in sample(folder, manifest, place, arm, n, cells)]
    if not sampled:
        raise UsageError(f"{folder} has no finished trial at a fork. {manifest.way_to_finish}")
    # The cells that a problem is dealt depend on the conditions, so with more of them it is measured again.
    arms = manifest.earlier | {manifest.key: manifest.settings.arms}
    done = {
        (place, index)
        for place, saved in enumerate(read_explained(folder, manifest))
        for index, one in saved.items()
        if one.cells >= cells
        and arms[one.run][one.arm].conditions == manifest.settings.arms[place].conditions
    }
    return [one for one in sampled if (one.arm, one.index) not in done]


def _open(spec: str, device: str, manifest: Manifest) -> "HFModel":
    if not kind_of(spec).weights:
        raise UsageError(f"--model must be the run's own model, as hf:ID-or-folder, not {spec}.")
    wanted = manifest.settings.identity
    backend = open_hf(
        location_of(spec),
        device=device,
        dtype=wanted["dtype"],
        prompt_format=wanted["prompt_format"],
        reasoning_effort=wanted.get("reasoning_effort"),
    )
    if doubt := manifest.doubt_about_weights(backend.identity):
        raise UsageError(f"The run {doubt} Give its model with --model hf:FOLDER, or make the run again.")
    for field, value in backend.identity.items():
        if value != wanted.get(field):
            raise UsageError(
                f"{spec} is no longer the run's model: its {field} is {value}, and the run's is {wanted.get(field)}. "
                "Give that one with --model hf:FOLDER or --model hf:ID@REVISION, or make the run again."
            )
    return backend


def _measure(
    folder: Path, manifest: Manifest, backend: "HFModel", todo: list[Selection], cells: int, shown: bool
) -> None:
    from astray.explaining.measuring import Measurer

    requests = [one.request for each in todo for cell in each.changed + each.watched for one in cell if one]
    with backend.opened(requests) as opened:
        measurer = Measurer(opened)
        with progress_bar(len(todo), 0, shown=shown, unit="Problems") as advance:
            for one in todo:
                looks = measurer.looks(one)
                Explained(run=manifest.key, arm=one.arm, index=one.index, cells=cells, looks=looks).save(
                    folder, manifest
                )
                advance(1)
