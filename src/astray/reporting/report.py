"""The `Report` that a user gets: how it is made from run folders, and whether it meets a requirement."""

import gc
import json
import logging
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd

from astray.analysis.summary import Summary, analyse
from astray.analysis.tidy import observations_of
from astray.errors import AstrayError, printable
from astray.experiments.base import NO_SYSTEM
from astray.files import EXPLANATIONS, PAPER, default_folder, inside
from astray.options.run import RequirementOptions
from astray.reporting.entries import Entry, entries
from astray.reporting.explorer import Sample
from astray.reporting.export import write_paper
from astray.reporting.methods import methods_paragraph
from astray.reporting.page import PAGE, Page, write_page
from astray.reporting.paper import joint_appendix, joint_sections
from astray.reporting.requirements import shortfalls
from astray.reporting.sections import quality_sections, sections_of
from astray.reporting.terminal import answer_of, in_a_notebook, renderables
from astray.runs.run import SavedRun, load_run
from astray.runs.studies import lagging, runs_in

if TYPE_CHECKING:
    from astray.explaining.summary import Explanation

log = logging.getLogger(__name__)


class Report:
    """This is what `run` and `report` return. `rich.print` shows it as the command line does, a notebook in brief."""

    complete: bool
    """This is true if every trial has a result. It never is for a shard, which is only part of a run."""
    missing: int
    """This many trials have no result yet. A shard counts only its own."""
    usage: dict[str, Any]
    """These are the requests, tokens and dollars spent on remote models."""
    html: Path
    """This is the path of the page. The `figures` folder lies beside it."""

    def __init__(
        self,
        summary: Summary,
        folder: Path,
        sample: Sample | None = None,
        sources: Sequence[Path] = (),
    ) -> None:
        """Build the report in memory. Only `write` and `export` make files.

        `folder` is where the page belongs, and `sources` are the folders that a suggested command names.
        """
        self._summary, self._sample = summary, sample
        self._folders = [str(source) for source in sources or [folder]]
        self._answer = answer_of(summary, self._folders)
        self._sections = sections_of(summary)
        self._explanations: list[Explanation] = []
        if any((finding.folder / EXPLANATIONS).is_dir() for finding in summary.findings):
            self._add_explanations()
        self.complete, self.missing = summary.complete, summary.missing
        self.usage = summary.spent.model_dump()
        self.html = folder / PAGE

    def _add_explanations(self) -> None:
        """Add what `astray explain` measured. Its code is imported only for a run that has some."""
        from astray.explaining.summary import explanations_of
        from astray.reporting.explanations import explanation_sections

        self._explanations = explanations_of(self._summary.findings)
        self._sections += explanation_sections(self._explanations)

    def write(self) -> None:
        """Write the page to `html`, and its figures beside it."""
        write_page(Page(self._summary, self._sections, self._folders, self._sample), self.html.parent)

    @cached_property
    def _entries(self) -> dict[str, list[Entry]]:
        return entries(self._summary, self._explanations)

    @property
    def cells(self) -> list[Entry]:
        """This has the counts and rates for each condition and distance."""
        return self._entries["cells"]

    @property
    def horizons(self) -> list[Entry]:
        """This has an entry for each planning horizon."""
        return self._entries["horizons"]

    @property
    def trends(self) -> list[Entry]:
        """This has each cue's verdict, with the estimates that it rests on."""
        return self._entries["trends"]

    @property
    def comparisons(self) -> list[Entry]:
        """This has the differences between arms and runs."""
        return self._entries.get("comparisons", [])

    @property
    def thinking(self) -> list[Entry]:
        """This has what the thinking shows at each condition and distance. It is empty if no reply had any."""
        return self._entries["thinking"]

    @property
    def mechanisms(self) -> list[Entry]:
        """This has what `explain` measured, if it was run."""
        return self._entries.get("mechanisms", [])

    @property
    def answer(self) -> str:
        """Return the result in at most ten lines: the horizon, each cue, the cost and the next useful command."""
        return printable("\n".join(map(str, self._answer)))

    @cached_property
    def observations(self) -> pd.DataFrame:
        """Return a table with a row for each trial."""
        with _without_garbage_collection():
            return observations_of(self._summary)

    @cached_property
    def methods(self) -> str:
        """Return a methods paragraph for a paper, in plain text."""
        return methods_paragraph(self._summary)

    def export(self, out: str | Path | None = None, *, published: bool = False) -> Path:
        """Write what `astray.export` does, by default into `paper` beside the page, and give that folder."""
        folder = Path(out) if out else inside(self.html.parent, PAPER)
        with _without_garbage_collection():
            # Built anew, since the caller may have changed `observations`.
            observations = observations_of(self._summary)
        sections = [*self._sections, *quality_sections(self._summary.findings)]
        lead = joint_sections(self._summary, published=published)
        write_paper(lead, joint_appendix(self._summary), sections, self.methods, observations, folder)
        return folder

    def to_json(self) -> str:
        return json.dumps(self._entries, allow_nan=False)

    def __str__(self) -> str:
        """Return the summary in plain words."""
        parts = [[one.title, one.subtitle, *one.statements] for one in self._sections]
        return printable("\n\n".join("\n".join(map(str, lines)) for lines in parts))

    def __repr__(self) -> str:
        return f"<Report, {'complete' if self.complete else 'incomplete'}: {printable(str(self.html))}>\n{self.answer}"

    def _repr_html_(self) -> str:
        return in_a_notebook(self.answer, self._sections, self.html)

    def __rich_console__(self, *_: object) -> Iterator[Any]:
        return renderables(self._answer, self._sections)


def report_on(given: Sequence[Path | SavedRun], out: Path | None) -> Report:
    """Report on run or study folders, or on runs that are still in memory."""
    in_memory = {one.folder: one for one in given if isinstance(one, SavedRun)}
    runs = [one.folder if isinstance(one, SavedRun) else one for one in given]
    folders = {folder.resolve(): folder for run in runs for folder in _started(run)}
    behind = [folder for run in runs for folder in lagging(run)]
    if behind:
        log.warning(
            "The study is incomplete: %s. Run its command again to go on.", ", ".join(map(str, behind))
        )
    with _without_garbage_collection():
        loaded = [in_memory.get(folder) or load_run(folder) for folder in folders.values()]
        saved = _without_merged_shards([_with_results(run) for run in loaded])
        summary = analyse(saved)
    if out is None:
        out = runs[0] if len(runs) == 1 else default_folder("comparison", "\n".join(map(str, folders)))
    own = all(out in (run, *run.parents) for run in runs) and len(runs_in(out)) == len(folders)
    report = Report(summary, out, sources=[out] if own and len(runs) > 1 else runs)
    report.complete &= not behind
    return report


@contextmanager
def _without_garbage_collection() -> Iterator[None]:
    """Observations form no cycles, and in a large run the collector would walk them again and again."""
    enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if enabled:
            gc.enable()


def _started(given: Path) -> list[Path]:
    """An unfinished study is reported as far as it got."""
    folders = runs_in(given)
    return [folder for folder in folders if folder.exists()] or folders


def _without_merged_shards(runs: list[SavedRun]) -> list[SavedRun]:
    """Beside its whole run, a shard would be compared with its own replies."""
    whole = {key for run in runs if not run.manifest.shard for key in run.manifest.places()}
    parts = [run.folder for run in runs if run.manifest.shard and run.manifest.key in whole]
    for folder in parts:
        log.warning("Leaving out %s, which is a shard of another run that is given.", folder)
    return [run for run in runs if run.folder not in parts]


def _with_results(run: SavedRun) -> SavedRun:
    """Refuse a run that has no results, and warn of one that lacks some."""
    folder = run.folder
    if (shard := run.manifest.shard) and not shard.trials:
        log.warning("%s is empty: the run is too small to give shard %s any work.", folder, shard)
    elif not any(run.observations):
        raise AstrayError(f"{folder} has no results yet. {run.manifest.way_to_finish}")
    if run.missing and not run.manifest.ended:
        log.warning("%s is incomplete. %s", folder, run.manifest.way_to_finish)
    return run


def check_requirements(report: Report, wanted: RequirementOptions, but_for: Path | None = None) -> None:
    """Raise an error unless the report meets them.

    What is there only for comparison is left out: the earlier run in `but_for`, and the arm without a system prompt.
    """
    findings = [
        one
        for one in report._summary.asked_for
        if one.folder != but_for and one.factors.get("system") != NO_SYSTEM
    ]
    is_complete = all(one.complete for one in findings) if but_for else report.complete
    if sentences := shortfalls(report._summary, findings, wanted, is_complete):
        raise AstrayError(" ".join(sentences), report)
