"""Observations as CSV and Parquet."""

import re
from pathlib import Path

import pandas as pd

from astray.errors import printable
from astray.files import replacing

# Text that has the mark already gets another, so that different texts stay different.
_FORMULA = re.compile(r"^(?=['\s]*[=+\-@\t\r])")


def write_csv(observations: pd.DataFrame, path: Path) -> None:
    """Write CSV with Arrow, which is far faster than pandas. Text that a spreadsheet would run gets a leading `'`."""
    from pyarrow import Table, csv  # type: ignore[import-untyped]

    texts = {
        str(name): column.map(_as_text, na_action="ignore").astype("category")
        for name, column in observations.select_dtypes("category").items()
        if len(column.cat.categories)
    }
    with replacing(path) as file:
        csv.write_csv(Table.from_pandas(observations.assign(**texts), preserve_index=False), file)


def _as_text(text: str) -> str:
    return printable(_FORMULA.sub("'", text))


def write_parquet(observations: pd.DataFrame, path: Path) -> None:
    with replacing(path) as file:
        observations.to_parquet(file, index=False)
