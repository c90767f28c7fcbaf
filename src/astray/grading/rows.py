"""This module turns a user's file into rows.

`Row` and its checks come first. `format_of` then names the file's format, and `read_rows` hands it to the reader of
JSON, CSV, a spreadsheet or Parquet.

Rows are read one at a time, but a JSON file that is not JSON Lines is held in memory, at two to five times its
size. Text is UTF-8, and may be compressed with gzip, bzip2 or xz.
"""

import bz2
import csv
import gzip
import json
import lzma
import math
import re
import unicodedata
import warnings
import zipfile
import zlib
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import closing
from decimal import Decimal
from functools import lru_cache
from itertools import islice
from pathlib import Path
from typing import IO, Any, Literal, NamedTuple

import filetype
from pydantic_core import from_json

from astray.errors import UsageError
from astray.files import open_text
from astray.reading.text import MOST_DIGITS
from astray.task.heuristics import BASE, HEURISTICS

MOST_FILE_BYTES = 2_000_000_000
MOST_ROW_CHARACTERS = 4_000_000
MOST_DEPTH = 100
TOO_LONG = f"it is longer than the limit of {MOST_ROW_CHARACTERS:,} characters"
TOO_DEEP = f"it is nested deeper than the limit of {MOST_DEPTH} levels"
TOO_LARGE = f"it has a number of over {MOST_DIGITS} digits"
_NOT_TEXT = "it is not UTF-8 text, or has half of a surrogate pair; save the file with the UTF-8 encoding"
_SURROGATE = re.compile("[\ud800-\udfff]")
_LARGEST = 10**MOST_DIGITS
_INDEX = re.compile(r"-?[0-9]{1,9}")
_ABSENT = object()


class NoHeaderError(UsageError):
    """The file is a table, but no line near its top names a known column."""


class Row(NamedTuple):
    """This is one row of a user's file, whatever the format. Its `fault` says why it cannot be used, if it cannot."""

    line: int
    fields: dict[str, Any]
    """These are the row's fields, keyed by `key_of` each name. There are none if the row could not be parsed."""
    fault: str = ""
    decimal_comma: bool = False
    """This says whether the file suggests that a comma in a number may be its decimal mark."""
    labels: tuple[tuple[str, object], ...] = ()
    """This is what else is known of the row, such as its model or epoch, to be shown with its grade."""

    def get(self, name: str) -> Any:
        """Return a field, or None if it is absent.

        `a.b` is a field inside a field, and `a.0` or `a[0]` an item of a list.
        """
        return None if (value := _find(self.fields, name)) is _ABSENT else value

    def has(self, name: str) -> bool:
        """Return whether the field is there, even if it is null."""
        return _find(self.fields, name) is not _ABSENT


@lru_cache(maxsize=1024)
def key_of(name: str) -> str:
    """Normalize a column name, so that names match whatever their case and spacing."""
    return re.sub(r"[\s_-]+", "_", name.strip().lower())


def row_of(line: int, value: object) -> Row:
    """Return a parsed record as a row. NaN, which is how pandas writes a missing value, becomes None."""
    if not isinstance(value, dict):
        return Row(line, {}, "it is not a JSON object")
    if fault := fault_in(value):
        return Row(line, {}, fault)
    fields = {
        key_of(name): None if isinstance(field, float) and math.isnan(field) else field
        for name, field in value.items()
    }
    if len(fields) < len(value):
        return Row(line, {}, "two of its fields have the same name")
    return Row(line, fields)


def fault_in(value: object) -> str:
    """Return why a parsed value cannot be worked with or written out again. The result is empty if it can."""
    level, characters = [value], 0
    for _ in range(MOST_DEPTH):
        inner: list[object] = []
        for one in level:
            if isinstance(one, str):
                characters += len(one)
                if not one.isascii() and _SURROGATE.search(one):
                    return _NOT_TEXT
            elif isinstance(one, dict):
                inner += [*one, *one.values()]
            elif isinstance(one, list | tuple):
                inner += one
            elif isinstance(one, int) and abs(one) >= _LARGEST:
                return TOO_LARGE
        if not (level := inner):
            return TOO_LONG if characters > MOST_ROW_CHARACTERS else ""
    return TOO_DEEP


def _find(fields: dict[str, Any], name: str) -> Any:
    if (key := key_of(name)) in fields:
        return fields[key]
    return _inside(fields, re.sub(r"\[(-?\d+)\]", r".\1", name)) if "." in name or "[" in name else _ABSENT


def _inside(value: object, path: str) -> Any:
    first, _, rest = path.partition(".")
    if isinstance(value, dict):
        named = {key_of(str(name)): field for name, field in value.items()}
        if key_of(path) in named:
            return named[key_of(path)]
        value = named.get(key_of(first), _ABSENT)
    elif isinstance(value, list) and _INDEX.fullmatch(first) and -len(value) <= int(first) < len(value):
        value = value[int(first)]
    else:
        return _ABSENT
    return _inside(value, rest) if rest else value


# As pandas, R and spreadsheets write a missing value.
MISSING = ("", "nan", "NaN", "NAN", "NA", "N/A", "n/a", "#N/A", "<NA>", "null", "NULL")


def label_in(row: Row, name: str) -> str | int | None:
    """Return a field that names something, without padding, or None if it is missing. `3.0` becomes `3`."""
    value = row.get(name)
    if isinstance(value, float):
        if not math.isfinite(value):
            return None
        return int(value) if value.is_integer() else str(value)
    if value is None or isinstance(value, int):
        return value
    text = str(value).strip()
    # A condition may well be called "None".
    return None if text in MISSING or (text == "None" and name == "id") else text


class Spellings:
    """This gives one spelling to names that were only typed differently: the known one, or else the first."""

    def __init__(self, known: Iterable[str] = ()) -> None:
        self._spelled = {_folded(name): name for name in known}

    def of(self, name: str | int | None) -> str | int | None:
        return self._spelled.setdefault(_folded(name), name) if isinstance(name, str) else name


def _folded(name: str) -> str:
    return key_of(unicodedata.normalize("NFKC", name).rstrip("."))


def condition_spellings() -> Spellings:
    return Spellings((BASE, *HEURISTICS))


_COMPRESSED: dict[str, Callable[..., IO[Any]]] = {"gz": gzip.open, "bz2": bz2.open, "xz": lzma.open}
INSPECT_FORMATS: dict[str, Literal["eval", "json"]] = {"inspect-eval": "eval", "inspect-json": "json"}
"""This maps each format of Inspect's logs to Inspect's own name for it."""
_INSPECT_MEMBERS = ("_journal/", "samples/", "header.json", "summaries.json", "reductions.json")
_INSPECT_START = 1 << 16
_UNSUPPORTED = ("xls", "ods", "docx", "pdf", "zst", "7z", "rar", "sqlite")
_READABLE_FORMATS = (
    "JSON Lines, JSON or CSV in UTF-8, as xlsx, or as Parquet with a name that ends in .parquet"
)
_CHUNK = 1 << 22


def format_of(path: Path) -> str:
    """Return the name of a file's format: `text`, one of `INSPECT_FORMATS`, or a binary format's usual suffix.

    Only Parquet is told by the file's name. A file that cannot be read counts as text, and `read_rows` says why.
    """
    try:
        if not path.is_file():
            return "text"
        suffix = filetype.guess_extension(str(path))
        if suffix in ("zip", "xlsx"):
            return _format_of_archive(path)
        if suffix in (*_COMPRESSED, *_UNSUPPORTED):
            return str(suffix)
        if path.suffix.lower() in (".parquet", ".pq"):
            return "parquet"
        return "inspect-json" if _starts_as_inspect_log(path) else "text"
    except (OSError, ValueError):
        return "text"


def _format_of_archive(path: Path) -> str:
    try:
        with zipfile.ZipFile(path) as archive:
            members = archive.namelist()
    except (zipfile.BadZipFile, ValueError):
        # A damaged archive shows nothing of its content, so its name decides which reader reports the damage.
        return "xlsx" if path.suffix.lower() in (".xlsx", ".zip") else "inspect-eval"
    if members and members[0].startswith(_INSPECT_MEMBERS):
        return "inspect-eval"
    return "xlsx" if "[Content_Types].xml" in members else "zip"


def _starts_as_inspect_log(path: Path) -> bool:
    with open_text(path) as file:
        start = from_json(file.read(_INSPECT_START), allow_partial=True)
    spec = start.get("eval") if isinstance(start, dict) else None
    return isinstance(spec, dict) and "task" in spec and bool(spec.keys() & {"eval_id", "run_id"})


def read_rows(path: Path, columns: Collection[str], most_bytes: int = MOST_FILE_BYTES) -> Iterator[Row]:
    """Read a file's rows. A table's header is the first line with one of `columns`."""
    try:
        if not path.is_file():
            raise UsageError(f"{path} is not a file. Check the path.")
        if (size := path.stat().st_size) > most_bytes:
            raise UsageError(f"{path} has {size:,} bytes; the limit is {most_bytes:,}. Split it.")
        file_format = format_of(path)
        if file_format == "zip":
            raise UsageError(f"{path} is a zip archive. Unzip it, and give one of its files.")
        if file_format in INSPECT_FORMATS:
            raise UsageError(
                f"{path} seems to be an Inspect log, and no table. Save the rows as {_READABLE_FORMATS}."
            )
        if file_format in _UNSUPPORTED:
            raise UsageError(
                f"{path} is in the {file_format} format, which is not read. Save it as {_READABLE_FORMATS}."
            )
        if file_format == "parquet":
            yield from parquet_rows(path, most_bytes)
        elif file_format == "xlsx":
            yield from workbook_rows(path, columns, most_bytes)
        else:
            if file_format in _COMPRESSED:
                _check_unzipped_size(path, file_format, most_bytes)
            # Bytes that are not UTF-8 are kept as surrogates, so that only their rows are left out.
            with open_text(path, _COMPRESSED.get(file_format, open), errors="surrogateescape") as file:
                yield from _text_rows(path, file, columns)
    except OSError as error:
        raise UsageError(f"Cannot read {path}: {error.strerror}. Check its permissions.") from None


def _check_unzipped_size(path: Path, file_format: str, most_bytes: int) -> None:
    """Unzip once without keeping anything, so that a file too large or damaged gives no row at all."""
    with _COMPRESSED[file_format](path, "rb") as file:
        try:
            while file.read(_CHUNK):
                refuse_over(path, file.tell(), most_bytes)
        except (OSError, EOFError, zlib.error, lzma.LZMAError) as error:
            raise UsageError(f"{path} is damaged or cut short ({error}). Copy it again.") from None


def _text_rows(path: Path, file: IO[str], columns: Collection[str]) -> Iterator[Row]:
    start = file.read(MOST_ROW_CHARACTERS).strip()
    file.seek(0)
    if not start:
        raise UsageError(f"{path} is empty.")
    if "\0" in start[:1000].partition("\n")[0]:
        raise UsageError(f"{path} is not UTF-8 text. Save it as {_READABLE_FORMATS}.")
    return json_rows(file, start, columns) if is_json(start) else csv_rows(path, file, start, columns)


# A fence or a comment above JSON is a bad row, not a CSV header.
_JSON = re.compile(r'((```|#|//).*\n\s*)*+(\{|\[\s*[{\[\]"\d])')
_DOCUMENT = re.compile(r'\[\s*[{\]]|\{[ \t]*\n|\{.*[\[{]\n|\{.*,\n\s*"|.*\Z')
_NEXT_VALUE = re.compile(r"[^\s,\[\]]")


def is_json(start: str) -> bool:
    return _JSON.match(start) is not None


def json_rows(file: IO[str], start: str, columns: Collection[str]) -> Iterator[Row]:
    """Return the rows of a file that begins with `start`. Only JSON Lines can be read on past a syntax error."""
    return _json_document(file.read(), columns) if _DOCUMENT.match(start) else _json_lines(file)


def _json_lines(file: IO[str]) -> Iterator[Row]:
    lines = iter(lambda: file.readline(MOST_ROW_CHARACTERS + 1), "")
    for number, line in enumerate(lines, 1):
        if len(line) > MOST_ROW_CHARACTERS:
            while not line.endswith("\n"):
                line = next(lines, "\n")
            yield Row(number, {}, TOO_LONG)
        elif line.strip():
            try:
                yield row_of(number, json.loads(line))
            except (ValueError, RecursionError) as error:
                yield Row(number, {}, _json_fault(error))


def _json_document(text: str, columns: Collection[str]) -> Iterator[Row]:
    """Decode an array's items one by one: `json.loads` would lose their lines, and every row to one error."""
    decode, line, start, end = json.JSONDecoder().raw_decode, 1, 0, 0
    while found := _NEXT_VALUE.search(text, end):
        line, start = line + text.count("\n", start, found.start()), found.start()
        try:
            value, end = decode(text, start)
        except (ValueError, RecursionError) as error:
            yield Row(line, {}, f"{_json_fault(error)}; the rest of the file was not read")
            return
        yield from _rows_in(line, value, columns)


def _json_fault(error: Exception) -> str:
    if isinstance(error, json.JSONDecodeError):
        return f"it is not valid JSON ({error.msg})"
    return TOO_DEEP if isinstance(error, RecursionError) else TOO_LARGE


def _rows_in(line: int, value: Any, columns: Collection[str]) -> Iterator[Row]:
    """Yield the rows of a table that is saved as one object, or else the value as one row."""
    if not isinstance(value, dict) or not value:
        yield row_of(line, value)
    elif (records := _pandas_records(value, columns)) is not None:
        yield from (row_of(place, record) for place, record in enumerate(records, 1))
    else:
        lists = [one for one in value.values() if isinstance(one, list) and one and isinstance(one[0], dict)]
        wraps = len(lists) == 1 and not _names_a_column(value, columns)
        yield from (row_of(line, record) for record in (lists[0] if wraps else [value]))


def _pandas_records(table: dict[str, Any], columns: Collection[str]) -> list[Any] | None:
    """Return the records of a table in pandas' `columns`, `list`, `index` or `split` orientation."""
    parts = list(table.values())
    if all(isinstance(part, dict) for part in parts):
        if all(_names_a_column(part, columns) for part in parts) and not _names_a_column(table, columns):
            return parts
        if all(part.keys() == parts[0].keys() for part in parts) and (
            all(map(str.isdigit, parts[0])) or table.keys() & set(columns)
        ):
            return [{name: part[index] for name, part in table.items()} for index in parts[0]]
    elif all(isinstance(part, list) for part in parts):
        if "columns" in table and all(isinstance(cells, list) for cells in table.get("data", [None])):
            return [dict(zip(map(str, table["columns"]), cells, strict=False)) for cells in table["data"]]
        if len(parts) > 1 and len(set(map(len, parts))) == 1 and _names_a_column(table, columns):
            return [dict(zip(table, cells, strict=True)) for cells in zip(*parts, strict=True)]
    return None


def _names_a_column(record: dict[str, Any], columns: Collection[str]) -> bool:
    row = Row(0, {key_of(name): field for name, field in record.items()})
    return any(row.get(name) is not None for name in columns)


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
