"""`astray.report`."""

import json
import logging
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from astray.analysis.findings import Finding, analyse
from astray.api.folders import default_folder
from astray.errors import AstrayError, UsageError
from astray.reporting.entries import entries
from astray.reporting.page import write_page
from astray.reporting.sections import sections_of
from astray.reporting.terminal import renderables
from astray.runs.saved import load_run

log = logging.getLogger(__name__)


class Report:
    """What `run` and `report` return. `rich.print` shows it as the command line does."""

    cells: list[dict[str, Any]]
    horizons: list[dict[str, Any]]
    trends: list[dict[str, Any]]
    html: Path
    """The page. The `figures` folder lies beside it."""

    def __init__(self, findings: Sequence[Finding], folder: Path) -> None:
        self._entries = entries(findings)
        self._sections = sections_of(findings)
        self.cells, self.horizons, self.trends = (
            self._entries[key] for key in ("cells", "horizons", "trends")
        )
        self.html = write_page(self._sections, folder)

    def to_json(self) -> str:
        return json.dumps(self._entries, allow_nan=False)

    def __str__(self) -> str:
        """The summary in plain words."""
        return "\n\n".join(
            "\n".join(
                [
                    one.title,
                    *(f"{said.label}: {said.words} {said.command}".strip() for said in one.statements),
                ]
            )
            for one in self._sections
        )

    def __rich_console__(self, *_: object) -> Iterator[Any]:
        return renderables(self._sections)


def report(*runs: str | Path, out: str | Path | None = None) -> Report:
    """Analyse saved runs, with no model, and write the page and figures.

    They go to `out`: by default the run's own folder, or for several runs a folder under `runs/`.
    """
    if not runs:
        raise UsageError("Give at least one run folder.")
    saved = [load_run(folder) for folder in {Path(run).resolve(): Path(run) for run in runs}.values()]
    for run in saved:
        if not any(run.observations):
            raise AstrayError(f"{run.folder} has no results yet. Run its command again to go on.")
        if not run.complete:
            log.warning("%s is incomplete. Run its command again to go on.", run.folder)
    if out is None:
        folders = [str(run.folder.resolve()) for run in saved]
        out = saved[0].folder if len(saved) == 1 else default_folder("comparison", "\n".join(folders))
    return Report(analyse(saved), Path(out))
