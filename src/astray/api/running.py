"""`astray.run`."""

import logging
from collections.abc import Sequence
from pathlib import Path

from astray.api.arms import arm_of
from astray.api.backends import check_protocol, open_backend, protocol_for
from astray.api.folders import default_folder
from astray.api.reports import Report, report
from astray.runs.execute import execute
from astray.runs.manifest import Settings

DEFAULT_MODEL = "hf:HuggingFaceTB/SmolLM2-135M-Instruct"
QUICK_STUDY = {"stepwise": 30}
"""The experiments, and their sizes, of a run that names none."""

log = logging.getLogger(__name__)


def run(
    experiment: str | None = None,
    *,
    model: str | None = None,
    n: int | None = None,
    seed: int = 0,
    conditions: str | Sequence[str] | None = None,
    protocol: str = "auto",
    out: str | Path | None = None,
    shots: str | Path | None = None,
    device: str = "auto",
    dtype: str = "auto",
    prompt_format: str = "auto",
    progress: bool = True,
) -> Report:
    """Ask a model an experiment's problems, save its replies in `out`, and report on them.

    With no experiment this is a quick study of a few minutes. The same call resumes an unfinished run.
    """
    sizes = QUICK_STUDY if experiment is None else {experiment: n}
    arms = [
        arm_of(name, n=size if n is None else n, seed=seed, conditions=conditions, shots=shots)
        for name, size in sizes.items()
    ]
    check_protocol(protocol)
    model = DEFAULT_MODEL if model is None else model
    given = {"device": device, "dtype": dtype, "prompt_format": prompt_format}
    options = {name: value for name, value in given.items() if value != "auto"}
    backend = open_backend(model, options)
    settings = Settings(
        model=model, identity=dict(backend.identity), protocol=protocol_for(backend, protocol), arms=arms
    )
    label = f"{experiment or 'quick'}-{Path(model).name}"
    folder = (
        default_folder(label, settings.model_dump_json(exclude_defaults=True)) if out is None else Path(out)
    )
    try:
        execute(folder, settings, backend, options, progress=progress)
    except KeyboardInterrupt:
        log.warning("Finished results are saved in %s.", folder)
        raise
    return report(folder)
