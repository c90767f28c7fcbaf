"""From the options of `train` to a recipe, and the training that follows it."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

from astray.backends.registry import kind_of, split_spec
from astray.config.options import Whole, flag
from astray.config.training import TrainOptions
from astray.errors import UsageError
from astray.models.hf import open_hf
from astray.task.heuristics import HEURISTICS
from astray.training.curriculum import NEAR
from astray.training.folder import TrainingManifest, steps_of
from astray.training.recipe import Recipe

CHECKPOINTS = 5


def train_model(model: str, out: Path, options: TrainOptions, *, progress: bool) -> list[Path]:
    name = split_spec(model)[1]
    if not kind_of(model).weights:
        raise UsageError(
            f"Only a local model can be trained, and {model} is none. Use --model hf:ID-or-folder."
        )
    if Path(name).expanduser().resolve() == out.resolve():
        raise UsageError(f"--out is the model's own folder, {out}. Choose another --out.")
    earlier = steps_of(Path(name).expanduser())
    recipe = _recipe(options, earlier)
    every = options.save_every or -(-recipe.steps // CHECKPOINTS)
    opened = partial(open_hf, device=options.device, dtype="float32", prompt_format=options.prompt_format)
    first = opened(name)
    manifest = TrainingManifest(
        model=model, identity=dict(first.identity), earlier_steps=earlier, recipe=recipe
    )

    from astray.training.loop import fine_tune

    return fine_tune(out, manifest, lambda last: opened(str(last)) if last else first, every, progress)


def _recipe(options: TrainOptions, earlier_steps: int) -> Recipe:
    usual, steps, distances = Recipe(), options.steps, tuple(sorted(set(options.distances)))
    phases: dict[str, Any] = {}
    for name in ("link_steps", "short_steps", "near_steps"):
        idle = name != "link_steps" and min(distances) > NEAR
        share = 0 if earlier_steps or idle else steps * getattr(usual, name) // usual.steps
        phases[name] = Whole(0, steps)(flag(name), vars(options).get(name, share))
        if idle and phases[name]:
            raise UsageError(
                f"{flag(name)} teach distances 1 and 2. Add one to --distances, or use {flag(name)} 0."
            )
    plain = {
        name: getattr(options, name)
        for name in ("contexts", "open_weight", "domain", "learning_rate", "seed")
    }
    recipe = Recipe(steps=steps, distances=distances, **phases, **plain, **_cueing(options, distances))
    if recipe.cue and recipe.phase_at(steps - 1) != "full":
        raise UsageError(
            "The first steps have no cue, and here they are all. "
            "Lower --short-steps, --near-steps or --link-steps."
        )
    return recipe


def _cueing(options: TrainOptions, taught: Sequence[int]) -> dict[str, Any]:
    if (cue := options.cue) is None:
        if idle := [name for name in ("cue_right", "cued") if name in vars(options)]:
            raise UsageError(f"{flag(idle[0])} needs a cue. Add one, such as --cue overlap.")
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
    by_distance = dict(zip(distinct, shares * len(distinct), strict=False))
    return {"cue": cue, "cued": tuple(cued), "cue_right": by_distance}
