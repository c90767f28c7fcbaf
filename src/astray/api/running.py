"""`astray.run`."""

import logging
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from astray.api.arguments import Names, Numbers, flag
from astray.api.arms import arms_of
from astray.api.backends import BACKEND_OPTIONS, check_protocol, open_backend, protocol_for
from astray.api.extending import load_plugins
from astray.api.folders import default_folder
from astray.api.reports import Report, report
from astray.api.studies import read_study
from astray.experiments.design import Arm
from astray.runs.execute import Job, execute
from astray.runs.manifest import Settings
from astray.runs.studies import save_study

DEFAULT_MODEL = "hf:HuggingFaceTB/SmolLM2-135M-Instruct"
QUICK_STUDY: dict[str | None, int | None] = {"stepwise": 20, "horizon": 5}
"""The experiments, and their sizes, of a run that names none."""

log = logging.getLogger(__name__)


def run(
    experiment: str | Path | None = None,
    *,
    model: str | None = None,
    n: int | None = None,
    seed: int | None = None,
    conditions: Names | None = None,
    domain: Names | None = None,
    remedy: Names | None = None,
    history: Numbers | None = None,
    branches: Numbers | None = None,
    max_distance: Numbers | None = None,
    shots: str | Path | None = None,
    data: str | Path | None = None,
    max_tokens: int | None = None,
    plugins: Sequence[str | Path] | None = None,
    protocol: str | None = None,
    device: str | None = None,
    dtype: str | None = None,
    prompt_format: str | None = None,
    out: str | Path | None = None,
    progress: bool = True,
) -> Report:
    """Ask a model an experiment's problems, save its replies in `out`, and report on them.

    `experiment` is a name, a study file, or None for a quick study of a few minutes. Arguments are
    the command's options, and override a study file. Factors with several values are crossed.
    The same call resumes an unfinished run.
    """
    given = {name: value for name, value in locals().items() if value is not None}
    if experiment is not None and Path(experiment).suffix.lower() == ".toml":
        return _run_study(Path(experiment), given)
    load_plugins(plugins or ())
    arms = arms_of({str(experiment): None} if experiment else {None: None} if data else QUICK_STUDY, given)
    job = _job(given.get("model", DEFAULT_MODEL), arms, given)
    label = f"{experiment or ('data' if data else 'quick')}-{Path(job.settings.model).name}"
    folder = Path(out or default_folder(label, job.settings.model_dump_json(exclude_defaults=True)))
    _execute(folder, job, progress=progress)
    return report(folder)


def _run_study(path: Path, arguments: Mapping[str, Any]) -> Report:
    """A run folder for each model. Every model is opened before any is asked, so a typo costs no time."""
    study = read_study(path)
    given: dict[str, Any] = (
        study | dict(arguments) | {"plugins": [*study["plugins"], *arguments.get("plugins", ())]}
    )
    load_plugins(given["plugins"])
    arms = arms_of(dict.fromkeys(study["experiments"]), given)
    models = [given["model"]] if "model" in given else study["models"]
    jobs = {default_folder(Path(model).name, model).name: _job(model, arms, given) for model in models}
    folder = Path(
        given.get("out")
        or default_folder(path.stem, "".join(arm.model_dump_json(exclude_defaults=True) for arm in arms))
    )
    save_study(folder, arms, list(jobs))
    for place, name in enumerate(names := list(jobs), 1):
        log.info("Model %d of %d: %s", place, len(names), jobs[name].settings.model)
        # Popping the job frees the model's memory before the next one loads.
        _execute(folder / name, jobs.pop(name), progress=given["progress"])
    return report(*(folder / name for name in names), out=folder)


def _job(model: str, arms: list[Arm], given: Mapping[str, Any]) -> Job:
    check_protocol(asked := given.get("protocol", "auto"), arms)
    options = {name: given[name] for name in BACKEND_OPTIONS if given.get(name, "auto") != "auto"}
    backend = open_backend(model, options)
    settings = Settings(
        model=model, identity=dict(backend.identity), protocol=protocol_for(backend, asked, arms), arms=arms
    )
    words = [word for name, value in options.items() for word in (flag(name), value)]
    words += [word for path in given.get("plugins", ()) for word in ("--plugin", str(path))]
    return Job(settings, backend, words)


def _execute(folder: Path, job: Job, *, progress: bool) -> None:
    try:
        execute(folder, job, progress=progress)
    except KeyboardInterrupt:
        if folder.exists():
            log.warning("Finished results are saved in %s.", folder)
        raise
