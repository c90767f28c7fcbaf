"""Rows from CSV, from a spreadsheet and from Parquet."""

import csv
import re
import warnings
import zipfile
from collections.abc import Collection, Iterator, Sequence
from contextlib import closing
from decimal import Decimal
from itertools import islice
from pathlib import Path
from typing import IO, Any

from astray.errors import UsageError
from astray.reading.files.rows import MOST_ROW_CHARACTERS, NoHeaderError, Row, key_of, row_of

_HEADER_WITHIN = 20
_LONGEST_HEADER = 1 << 16
_FULL_CELL = 32_767
"""Excel cuts a cell's text to this length."""
_MOST_SHEET_ROWS = 1_048_576
_POINT_AND_THREE_DIGITS = re.compile(r"-?\d{1,3}\.\d{3}")


def refuse_over(path: Path, unzipped: int, most_bytes: int) -> None:
    if unzipped > most_bytes:
        raise UsageError(f"{path} is over the limit of {most_bytes:,} bytes once unzipped. Split it.")


def csv_rows(path: Path, file: IO[str], start: str, columns: Collection[str]) -> Iterator[Row]:
    csv.field_size_limit(max(csv.field_size_limit(), MOST_ROW_CHARACTERS))
    above, separator, header = _csv_header(path, file, start, columns)
    reader = csv.reader(file, delimiter=separator, strict=True)
    while True:
        line = above + reader.line_num + 1
        try:
            cells = next(reader)
        except StopIteration:
            return
        except csv.Error as error:
            yield Row(line, {}, f"it is not valid CSV ({error}), up to line {above + reader.line_num}")
            continue
        if any(cell.strip() for cell in cells[len(header) :]):
            fault = f"it has more cells than the header; put quotes around text that holds {separator!r}"
            yield Row(line, {}, fault)
        elif _holds_data(cells, header):
            yield row_of(line, dict(zip(header, cells, strict=False)))._replace(
                decimal_comma=separator == ";"
            )


def _csv_header(
    path: Path, file: IO[str], start: str, columns: Collection[str]
) -> tuple[int, str, list[str]]:
    """Find the header below any title rows, and return its line number, the separator and the names."""
    for number in range(1, _HEADER_WITHIN + 1):
        line = file.readline(_LONGEST_HEADER)
        for separator in ",;\t|":
            if header := _header(path, next(csv.reader([line], delimiter=separator), []), columns):
                return number, separator, header
    raise NoHeaderError(
        f"{path} is not JSON Lines, JSON, or CSV with a header that has one of: "
        f"{', '.join(sorted(columns))}. It starts with {start[:200].splitlines()[0]!r}."
    )


def _header(path: Path, cells: Sequence[str], columns: Collection[str]) -> list[str]:
    """Return the cells as column names, or nothing if they are not the header."""
    header = list(map(key_of, cells))
    if sum(map(bool, header)) < 2 or set(header).isdisjoint(map(key_of, columns)):
        return []
    if twice := [name for name in header if name and header.count(name) > 1]:
        raise UsageError(f"{path} has two columns named {twice[0]!r}. Rename one.")
    return header


def _holds_data(cells: Sequence[str], header: Sequence[str]) -> bool:
    """Return False for a blank row, and for a repeat of the header, as where files were joined."""
    repeats = all(key_of(cell[:200]) == name for cell, name in zip(cells, header, strict=False))
    return any(cell.strip() for cell in cells) and not repeats


def workbook_rows(path: Path, columns: Collection[str], most_bytes: int) -> Iterator[Row]:
    """Yield the rows of the one sheet that has a header. A formula gives the value that was saved with it."""
    import openpyxl

    try:
        with zipfile.ZipFile(path) as archive:
            refuse_over(path, sum(member.file_size for member in archive.infolist()), most_bytes)
        with path.open("rb") as file:
            with warnings.catch_warnings(action="ignore"):  # They are about styles.
                book = openpyxl.load_workbook(file, read_only=True, data_only=True)
            with closing(book):
                yield from _sheet_rows(path, book.worksheets, columns)
    except UsageError:
        raise
    except Exception as error:  # Each layer under openpyxl has errors of its own.
        raise UsageError(
            f"{path} is a zip or xlsx file that is damaged, cut short or no spreadsheet ({type(error).__name__}). "
            "Copy or save it again."
        ) from None


def _sheet_rows(path: Path, sheets: Sequence[Any], columns: Collection[str]) -> Iterator[Row]:
    tables = {}
    for sheet in sheets:
        sheet.reset_dimensions()  # Some programs save a wrong size, which would hide rows.
        lines = enumerate(sheet.iter_rows(), 1)
        tops = (list(map(_cell_text, cells)) for _, cells in islice(lines, _HEADER_WITHIN))
        headers = (_header(path, texts, columns) for texts in tops)
        if header := next(filter(None, headers), None):
            tables[sheet.title] = header, lines
    if not tables:
        raise NoHeaderError(f"No sheet of {path} has a header with one of: {', '.join(sorted(columns))}.")
    if len(tables) > 1:
        raise UsageError(
            f"{path} has rows in several sheets: {', '.join(map(repr, tables))}. "
            "Put them in one, with a `model` column if they are of different models."
        )
    [(header, lines)] = tables.values()
    for line, cells in lines:
        # openpyxl fills a gap in the numbering with empty rows, however wide the gap is.
        if line > _MOST_SHEET_ROWS:
            raise UsageError(
                f"{path} has a row beyond a spreadsheet's limit of {_MOST_SHEET_ROWS:,} rows. "
                "Save it again, or as CSV."
            )
        if cells and (row := _sheet_row(line, cells[: len(header)], header)):
            yield row


def _sheet_row(line: int, cells: Sequence[Any], header: Sequence[str]) -> Row | None:
    texts = list(map(_cell_text, cells))
    if any(len(text) == _FULL_CELL for text in texts):
        return Row(line, {}, f"a cell was cut at Excel's limit of {_FULL_CELL:,} characters; use JSON Lines")
    if not _holds_data(texts, header):
        return None
    fields: dict[str, object] = dict.fromkeys(header, "")
    for name, cell, text in zip(header, cells, texts, strict=False):
        # A decimal stays a number, since as text its point could be taken for a thousands mark.
        is_decimal = isinstance(cell.value, float) and not text.endswith("%")
        fields[name] = cell.value if is_decimal else text
    # A spreadsheet that took this point for a decimal mark would have stored a number, not text.
    in_doubt = any(
        isinstance(field, str) and _POINT_AND_THREE_DIGITS.fullmatch(field) for field in fields.values()
    )
    return row_of(line, fields)._replace(decimal_comma=in_doubt)


def _cell_text(cell: Any) -> str:
    """Return what the cell would be in a CSV export."""
    from openpyxl.utils.escape import unescape

    if isinstance(cell.value, int | float) and "%" in cell.number_format:
        return f"{cell.value * 100:.15g}%"
    return "" if cell.value is None else unescape(str(cell.value))


def parquet_rows(path: Path, most_bytes: int) -> Iterator[Row]:
    import pyarrow as pa  # type: ignore[import-untyped]
    import pyarrow.parquet as pq  # type: ignore[import-untyped]

    try:
        with pq.ParquetFile(path) as file:
            groups = map(file.metadata.row_group, range(file.num_row_groups))
            refuse_over(path, sum(group.total_byte_size for group in groups), most_bytes)
            # A repeated value is stored once, so only decoding shows the full size.
            size = 0
            for batch in file.iter_batches(batch_size=64):
                refuse_over(path, size := size + batch.nbytes, most_bytes)
            records = (record for batch in file.iter_batches(batch_size=64) for record in batch.to_pylist())
            for place, record in enumerate(records, 1):
                yield row_of(place, {name: _parquet_value(value) for name, value in record.items()})
    except (pa.ArrowException, OSError, ValueError, OverflowError) as error:
        raise UsageError(
            f"{path} is not Parquet, or is damaged or cut short ({type(error).__name__}). Copy it again."
        ) from None


def _parquet_value(value: object) -> object:
    if isinstance(value, bytes):
        # Images and the like stand in columns that are not read.
        return value.decode(errors="replace")
    return str(value) if isinstance(value, Decimal) else value
