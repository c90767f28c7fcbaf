"""`astray.train`."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from astray.api.arguments import Numbers, amount, flag, listed, named, whole
from astray.api.backends import split_spec
from astray.api.extending import load_plugins
from astray.errors import UsageError
from astray.models.hf import open_hf
from astray.task.domains import DOMAINS
from astray.task.heuristics import HEURISTICS
from astray.training.curriculum import NEAR
from astray.training.folder import Manifest, steps_of
from astray.training.recipe import Recipe

MOST_STEPS = 1_000_000
MOST_DISTANCE = 20
CUE_RIGHT = 0.85
CHECKPOINTS = 5


def train(
    model: str,
    out: str | Path,
    *,
    steps: int | None = None,
    distances: Numbers | None = None,
    open_weight: float | None = None,
    cue: str | None = None,
    cue_right: float | str | Sequence[float] | None = None,
    cued: Numbers | None = None,
    link_steps: int | None = None,
    short_steps: int | None = None,
    near_steps: int | None = None,
    contexts: int | None = None,
    learning_rate: float | None = None,
    domain: str | None = None,
    seed: int | None = None,
    save_every: int | None = None,
    device: str | None = None,
    prompt_format: str | None = None,
    plugins: Sequence[str | Path] | None = None,
    progress: bool = True,
) -> list[Path]:
    """Fine-tune a local model to choose the right premise at forks. Returns the checkpoints' folders.

    Keywords are the command's options. The same call resumes an unfinished training. When it is done,
    `hf:OUT` names the last checkpoint.
    """
    given = {name: value for name, value in locals().items() if value is not None}
    kind, name = split_spec(model)
    if kind != "hf":
        raise UsageError(
            f"Only a local model can be trained, and {model} is none. Use --model hf:ID-or-folder."
        )
    if Path(name).expanduser().resolve() == Path(out).resolve():
        raise UsageError(f"--out is the model's own folder, {out}. Choose another --out.")
    load_plugins(plugins or ())
    earlier = steps_of(Path(name).expanduser())
    recipe = _recipe(given, earlier)
    every = whole("--save-every", given.get("save_every", -(-recipe.steps // CHECKPOINTS)), 1, MOST_STEPS)
    options = {"device": device or "auto", "dtype": "float32", "prompt_format": prompt_format or "auto"}
    first = open_hf(name, **options)
    manifest = Manifest(model=model, identity=dict(first.identity), earlier_steps=earlier, recipe=recipe)

    from astray.training.loop import fine_tune

    return fine_tune(
        Path(out), manifest, lambda last: open_hf(str(last), **options) if last else first, every, progress
    )


def _recipe(given: dict[str, Any], earlier_steps: int) -> Recipe:
    usual = Recipe()
    steps = whole("--steps", given.get("steps", usual.steps), 1, MOST_STEPS)
    distances = tuple(sorted(set(_distances("--distances", given.get("distances", usual.distances), 1))))
    phases: dict[str, Any] = {}
    for name in ("link_steps", "short_steps", "near_steps"):
        idle = name != "link_steps" and min(distances) > NEAR
        share = 0 if earlier_steps or idle else steps * getattr(usual, name) // usual.steps
        phases[name] = whole(flag(name), given.get(name, share), 0, steps)
        if idle and phases[name]:
            raise UsageError(
                f"{flag(name)} teach distances 1 and 2. Add one to --distances, or use {flag(name)} 0."
            )
    recipe = Recipe(
        steps=steps,
        **phases,
        contexts=whole("--contexts", given.get("contexts", usual.contexts), 1, 1024),
        distances=distances,
        open_weight=amount("--open-weight", given.get("open_weight", usual.open_weight), zero=True),
        domain=named("domain", given.get("domain", usual.domain), DOMAINS),
        learning_rate=amount("--learning-rate", given.get("learning_rate", usual.learning_rate)),
        seed=whole("--seed", given.get("seed", usual.seed), 0, 2**63 - 1),
        **_cueing(given, distances),
    )
    if recipe.cue and recipe.phase_at(steps - 1) != "full":
        raise UsageError(
            "The first steps have no cue, and here they are all. "
            "Lower --short-steps, --near-steps or --link-steps."
        )
    return recipe


def _cueing(given: dict[str, Any], taught: Sequence[int]) -> dict[str, Any]:
    if "cue" not in given:
        if idle := [name for name in ("cue_right", "cued") if name in given]:
            raise UsageError(f"{flag(idle[0])} needs a cue. Add one, such as --cue overlap.")
        return {}
    cue = named("cue", given["cue"], HEURISTICS)
    if HEURISTICS[cue].repels:
        raise UsageError(f"The {cue} cue cannot be put on a right premise. Choose another, such as overlap.")
    # At distance 1 the right premise is the goal's own, and a cue on it would rename the goal.
    cued = sorted(_distances("--cued", given.get("cued", [each for each in taught if each > 1] or [2]), 2))
    distinct = sorted(set(cued))
    shares = [
        amount("--cue-right", each, zero=True)
        for each in listed("--cue-right", given.get("cue_right", CUE_RIGHT))
    ]
    if max(shares) > 1 or len(shares) not in (1, len(distinct)):
        raise UsageError(
            "--cue-right takes a share from 0 to 1, such as 0.85, or one for each cued distance "
            f"({','.join(map(str, distinct))})."
        )
    by_distance = dict(zip(distinct, shares * len(distinct), strict=False))
    return {"cue": cue, "cued": tuple(cued), "cue_right": by_distance}


def _distances(option: str, given: object, lowest: int) -> list[int]:
    return [whole(option, each, lowest, MOST_DISTANCE) for each in listed(option, given)]
