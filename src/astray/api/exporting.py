"""`astray.export`."""

from pathlib import Path
from tempfile import TemporaryDirectory

from astray.api.folders import default_folder
from astray.api.reports import PAPER, report
from astray.reporting.paper.folder import check_folder


def export(*runs: str | Path, out: str | Path | None = None) -> Path:
    """Write what a paper needs of saved runs or studies: observations, tables, figures and methods.

    They go to `out`, which is returned: by default `paper` in the run's folder, or for several runs a folder
    under `runs/`.
    """
    if out is None:
        given = "\n".join(str(Path(run).resolve()) for run in runs)
        out = Path(runs[0], PAPER) if len(runs) == 1 else default_folder(PAPER, given)
    check_folder(Path(out))
    with TemporaryDirectory() as scratch:
        return report(*runs, out=scratch).export(out)
