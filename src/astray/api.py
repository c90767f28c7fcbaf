"""The public functions. Each checks its options, and only then imports the code that does the work."""

import logging
from collections.abc import Iterator, Mapping, Sequence
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, overload

from astray.errors import UsageError, unknown
from astray.experiments.arms import distinct_problems, problem_factors
from astray.experiments.base import FACTORS
from astray.experiments.measure import MeasureExperiment
from astray.experiments.records import record_of
from astray.experiments.training_data import training_rows
from astray.files import PAPER, default_folder, inside
from astray.options.declaring import takes
from astray.options.run import DataOptions, MeasureOptions, PluginOptions, RequirementOptions, RunOptions
from astray.options.side_commands import ExplainOptions, GradeOptions, TrainOptions
from astray.runs.planning import RunPlan, plan_measurement, plan_run
from astray.task.domains import DOMAINS

if TYPE_CHECKING:
    from astray.experiments.soundness import Soundness
    from astray.grading.grades import Grades
    from astray.reporting.report import Report
    from astray.runs.dry_run import DryRun
    from astray.runs.run import SavedRun

log = logging.getLogger(__name__)


@overload
def run(
    experiment: str | Path | None = None, *, pilot: int, dry_run: bool = False, **options: Any
) -> "DryRun": ...
@overload
def run(
    experiment: str | Path | None = None, *, dry_run: Literal[False] = False, **options: Any
) -> "Report": ...
@overload
def run(experiment: str | Path | None = None, *, dry_run: Literal[True], **options: Any) -> "DryRun": ...
@takes(RunOptions.declared() | FACTORS)
def run(
    experiment: str | Path | None = None,
    *,
    dry_run: bool = False,
    progress: bool | None = True,
    **options: Any,
) -> "Report | DryRun":
    """Ask a model an experiment's problems, save its replies in `out`, and report on them.

    `experiment` is a name, a study file, or None for a quick study of a few minutes. Keywords are
    the command's options, and override a study file. Factors with several values are crossed.
    The same call resumes an unfinished run, and a larger one asks only what is missing.
    `model` is a spec, `LABEL=SPEC`, a function from a prompt to a reply, a loaded `(model, tokenizer)`,
    a dict with one of these as `model` and its own options, or a list of any of them.
    With `dry_run` or `pilot`, it gives an estimate of the cost in place of a report.
    """
    return _carry_out(plan_run(experiment, options), dry_run, progress)


@overload
def measure(model: object = None, *, pilot: int, dry_run: bool = False, **options: Any) -> "DryRun": ...
@overload
def measure(model: object = None, *, dry_run: Literal[False] = False, **options: Any) -> "Report": ...
@overload
def measure(model: object = None, *, dry_run: Literal[True], **options: Any) -> "DryRun": ...
@takes(
    {name: one for name, one in MeasureOptions.declared().items() if name != "model"}
    | MeasureExperiment.Factors.offered()
)
def measure(
    model: object = None, *, dry_run: bool = False, progress: bool = True, **options: Any
) -> "Report | DryRun":
    """Find a model's planning horizon adaptively, and test whether each cue pulls it astray, near and far.

    Keywords are the command's options. The same call resumes, and a finer `precision` goes on from the saved run.
    `model` is as for `run`, or a study file, whose models are measured.
    """
    return _carry_out(plan_measurement(options | {"model": model}), dry_run, progress)


def _carry_out(plan: RunPlan, dry_run: bool, progress: bool | None) -> "Report | DryRun":
    if dry_run and not plan.options.pilot:
        from astray.runs.dry_run import estimate

        return estimate(plan)
    from astray.runs.launch import launch

    destination, runs, variants, failure = launch(plan, progress=progress is not False)
    if plan.options.pilot:
        from astray.runs.dry_run import estimate

        log.info("The pilot is saved in %s.", destination.folder)
        estimated = estimate(plan._replace(variants=variants), runs)
        if failure:
            failure.report = estimated
            raise failure
        return estimated
    like = plan.options.like if isinstance(plan.options, MeasureOptions) else None
    if not like and any(arm.like for arm in plan.arms):
        log.warning(
            "To set this run against the one that it follows: astray report EARLIER %s", destination.folder
        )
    reported_on = list(filter(None, [like, *runs]))
    if failure:
        failure.report = _report(reported_on, destination.folder, RequirementOptions())
        raise failure
    reported = _report(reported_on, destination.folder, plan.options, like)
    if (shard := plan.options.shard) and not reported.missing:
        log.info(
            "Shard %d/%d is finished. When all are, join them: astray merge %s",
            *shard,
            destination.how_to_merge,
        )
    return reported


@takes(DataOptions.declared() | problem_factors())
def generate(experiment: str, **options: Any) -> Iterator[Mapping[str, Any]]:
    """The problems that `run` would ask: one record for each twin of each of `n` problems.

    With `format`, the records are training data in TRL's columns, of problems that no run asks.
    """
    checked = DataOptions.parse(options, problem_factors())
    arms = distinct_problems(experiment, checked)
    if checked.format:
        return training_rows(arms, checked)
    return (record_of(twin) for arm in arms for index in range(arm.n) for twin in arm.twins(index))


@takes(PluginOptions.declared())
def check(domain: str, **options: Any) -> "Soundness":
    """Try a domain for unique solutions, candidates that can be told apart, readable steps and surface leaks."""
    PluginOptions.parse(options)
    if domain not in DOMAINS:
        raise unknown("domain", domain, DOMAINS)
    from astray.experiments.soundness import soundness_of

    return soundness_of(domain)


def report(
    *runs: str | Path,
    out: str | Path | None = None,
    require_horizon: float | None = None,
    require_pull: float | None = None,
) -> "Report":
    """Analyse saved runs or studies, with no model, and write the page and figures.

    They go to `out`: by default the run's own folder, or for several runs a folder under `runs/`.
    With `require_horizon`, it then raises `AstrayError` unless every horizon's interval starts there or beyond,
    and with `require_pull` unless every cue's pull is shown to be within that.
    """
    wanted = RequirementOptions.parse({"require_horizon": require_horizon, "require_pull": require_pull})
    return _report(_folders(runs), None if out is None else Path(out), wanted)


def _report(
    runs: "Sequence[Path | SavedRun]", out: Path | None, wanted: RequirementOptions, like: Path | None = None
) -> "Report":
    from astray.reporting.report import check_requirements, report_on

    reported = report_on(runs, out)
    reported.write()
    check_requirements(reported, wanted, like)
    return reported


def export(*runs: str | Path, out: str | Path | None = None, published: bool = False) -> Path:
    """Write what a paper needs of saved runs or studies: observations, tables, figures and methods.

    They go to `out`, which is returned: by default `paper` in the run's folder, or for several runs a folder
    under `runs/`. With `published`, the joint tables and figures have the paper's own models too.
    """
    from astray.reporting.export import check_folder
    from astray.reporting.report import report_on

    if out is None:
        given = "\n".join(str(Path(run).resolve()) for run in runs)
        out = inside(Path(runs[0]), PAPER) if len(runs) == 1 else default_folder(PAPER, given)
    check_folder(Path(out))
    return report_on(_folders(runs), None).export(out, published=published)


def merge(*runs: str | Path, out: str | Path) -> "Report":
    """Join the shards of a run or study in `out`, and report on the whole. Needs no model.

    If anything is missing, it is named in a warning and the report's `complete` is false. Merge again
    with more shards, or finish the run by its command with this `out`.
    """
    from astray.runs.merging import merge_folders

    if gaps := merge_folders(_folders(runs), Path(out)):
        log.warning("%s", "\n".join(gaps))
    merged = report(out)
    merged.complete &= not gaps
    return merged


@takes(GradeOptions.declared())
def grade(file: str | Path, **options: Any) -> "Grades":
    """Read outputs that were made elsewhere, with no model, from a table, a batch file or a harness's log."""
    if not isinstance(file, str | PathLike):
        raise UsageError(
            f"astray.grade takes the path of a file, not a {type(file).__name__}. Save the rows first, "
            "as with pandas.DataFrame(rows).to_json('rows.jsonl', orient='records', lines=True)."
        )
    columns = {
        key.removesuffix("_column"): name for key, name in vars(GradeOptions.parse(options)).items() if name
    }
    from astray.grading.grades import Grades

    return Grades(Path(file), columns)


@takes(ExplainOptions.declared())
def explain(run: str | Path, *, progress: bool = True, **options: Any) -> "Report":
    """Look inside the local model of a run, on its first `n` problems, and add that to its report.

    Each problem gets patches and knock-outs in `cells` pairs of a distance and a cue. `model` says
    where the run's own is now, if it has moved. A run's `plugins` must be given again. The same call resumes.
    """
    checked = ExplainOptions.parse(options)
    from astray.explaining.explain import explain_run

    explain_run(Path(run), checked, progress=progress)
    return report(run)


@takes(TrainOptions.declared())
def train(model: str | None, out: str | Path, *, progress: bool = True, **options: Any) -> list[Path]:
    """Teach a model to choose the right premise at forks. Returns the checkpoints' folders.

    `model` is "new" for a small network from scratch, or a local model to fine-tune. Keywords are the
    command's options. An `out` that holds a training is resumed, and supplies whatever is left out or
    None. When it is done, `hf:OUT` names the last checkpoint.
    """
    checked = TrainOptions.parse(options)
    from astray.training.launch import train_model

    return train_model(model, Path(out), checked, progress=progress)


def _folders(runs: tuple[str | Path, ...]) -> list[Path]:
    if not runs:
        raise UsageError("Give at least one run folder.")
    return list(map(Path, runs))
