"""Observations as CSV and Parquet."""

import re
from pathlib import Path

import pandas as pd

from astray.files import replacing

# Text that has the mark already gets another, so that different texts stay different.
_FORMULA = re.compile(r"^(?=['\s]*[=+\-@\t\r])")


def write_csv(observations: pd.DataFrame, path: Path) -> None:
    """Write CSV with Arrow, which is far faster than pandas. Text that a spreadsheet would run gets a leading `'`."""
    from pyarrow import Table, csv  # type: ignore[import-untyped]

    texts = {
        str(name): column.cat.rename_categories(lambda text: _FORMULA.sub("'", text))
        for name, column in observations.select_dtypes("category").items()
        if len(column.cat.categories)
    }
    with replacing(path) as file:
        csv.write_csv(Table.from_pandas(observations.assign(**texts), preserve_index=False), file)


def write_parquet(observations: pd.DataFrame, path: Path) -> None:
    with replacing(path) as file:
        observations.to_parquet(file, index=False)
