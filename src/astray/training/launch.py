"""This module turns the options of `train` into a recipe, and starts the training."""

import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from astray.backends.registry import kind_of, location_of
from astray.errors import UsageError
from astray.models.hf import open_hf, require_extra
from astray.options.declaring import Whole, flag
from astray.options.side_commands import NEW, NetworkOptions, SharedOptions, TrainOptions
from astray.task.domains.tools import TOOLS
from astray.task.heuristics import HEURISTICS
from astray.training.curriculum import NEAR, lessons_of
from astray.training.folder import NetworkRecipe, Recipe, TrainingManifest, load_training, steps_of

if TYPE_CHECKING:
    from astray.training.trainer import Learner, Opener

CHECKPOINTS = 5


def train_model(model: str | None, out: Path, options: TrainOptions, *, progress: bool) -> list[Path]:
    """Train, and return the checkpoints. Options that are left out come from a training of the same kind in `out`."""
    held = load_training(out)
    model = model or (held.model if held else NEW)
    if held and (held.model == NEW) == (model == NEW):
        options = TrainOptions.parse(held.keywords()).replace(**vars(options))
    manifest, opener = _from_scratch(options) if model == NEW else _fine_tuning(model, out, options)
    every = options.save_every or math.ceil(manifest.recipe.steps / CHECKPOINTS)

    from astray.training.trainer import train

    return train(out, manifest, opener, every, progress)


def _from_scratch(options: TrainOptions) -> tuple[TrainingManifest, "Opener"]:
    own = options.given(NetworkOptions) | options.given(SharedOptions)
    if others := [name for name, value in vars(options).items() if name not in own and value != ()]:
        raise UsageError(
            f"{TrainOptions.declared()[others[0]].flag_of(others[0])} is for fine-tuning. "
            "Leave it out, or give the model to start from: --model hf:ID-or-folder."
        )
    require_extra("Training")
    own.pop("save_every", None)
    recipe = NetworkRecipe(**own)

    from astray.training.scratch import NetworkLearner

    manifest = TrainingManifest(model=NEW, identity={}, earlier_steps=0, recipe=recipe)
    return manifest, lambda *_: nullcontext(NetworkLearner(recipe))


def _fine_tuning(model: str, out: Path, options: TrainOptions) -> tuple[TrainingManifest, "Opener"]:
    if not kind_of(model).weights:
        raise UsageError(
            f"Only a local model can be trained, and {model} is none. Use --model hf:ID-or-folder."
        )
    if others := [*options.given(NetworkOptions)]:
        raise UsageError(f"{flag(others[0])} is for a new network. Leave it out, or use --model {NEW}.")
    if options.domain == TOOLS.name:
        raise UsageError("astray train teaches written steps, and not tool calls. Choose another --domain.")
    name = location_of(model)
    if Path(name).expanduser().resolve() == out.resolve():
        raise UsageError(f"--out is the model's own folder, {out}. Choose another --out.")
    earlier = steps_of(Path(name).expanduser())
    recipe = _recipe(options, earlier)
    opened = partial(open_hf, device=options.device, dtype="float32", prompt_format=options.prompt_format)
    first = opened(name)

    @contextmanager
    def opener(last: Path | None, done: int) -> Iterator["Learner"]:
        from astray.training.trainer import FineTuner

        ends = (lessons_of(recipe, step, earlier) for step in {done, recipe.steps - 1})
        requests = (lesson.request() for step in ends for context in step for lesson in context)
        with (opened(str(last)) if last else first).opened(requests) as internals:
            yield FineTuner(internals, recipe, earlier)

    identity = dict(first.identity)
    return TrainingManifest(model=model, identity=identity, earlier_steps=earlier, recipe=recipe), opener


def _recipe(options: TrainOptions, earlier_steps: int) -> Recipe:
    usual, steps, distances = Recipe(), options.steps, tuple(sorted(set(options.distances)))
    phases: dict[str, Any] = {}
    for name in ("link_steps", "short_steps", "near_steps"):
        is_useless = name != "link_steps" and min(distances) > NEAR
        share = 0 if earlier_steps or is_useless else steps * getattr(usual, name) // usual.steps
        phases[name] = Whole(0, steps)(flag(name), vars(options).get(name, share))
        if is_useless and phases[name]:
            raise UsageError(
                f"{flag(name)} teach distances 1 and 2. Add one to --distances, or use {flag(name)} 0."
            )
    plain = {
        name: getattr(options, name)
        for name in ("contexts", "open_weight", "domain", "learning_rate", "seed")
    }
    recipe = Recipe(steps=steps, distances=distances, **phases, **plain, **_cue_settings(options, distances))
    if recipe.cue and recipe.phase_at(steps - 1) != "full":
        raise UsageError(
            "The first steps have no cue, and here they are all. "
            "Lower --short-steps, --near-steps or --link-steps."
        )
    return recipe


def _cue_settings(options: TrainOptions, taught: Sequence[int]) -> dict[str, Any]:
    if (cue := options.cue) is None:
        if given := [name for name in ("cue_right", "cued") if name in vars(options)]:
            raise UsageError(f"{flag(given[0])} needs a cue. Add one, such as --cue overlap.")
        return {}
    if HEURISTICS[cue].repels:
        raise UsageError(
            f"The {cue} cue repels, and cannot be put on a right premise. Choose another, such as overlap."
        )
    cued = sorted(options.cued or [each for each in taught if each > 1] or [2])
    distinct, shares = sorted(set(cued)), options.cue_right
    if max(shares) > 1 or len(shares) not in (1, len(distinct)):
        raise UsageError(
            "--cue-right takes a share from 0 to 1, such as 0.85, or one for each cued distance "
            f"({','.join(map(str, distinct))})."
        )
    if len(shares) == 1:
        shares = (shares[0],) * len(distinct)
    by_distance = dict(zip(distinct, shares, strict=True))
    return {"cue": cue, "cued": tuple(cued), "cue_right": by_distance}
