"""Rows from JSON Lines, JSON or CSV, one at a time, each with its line number."""

import csv
import itertools
import json
import re
from collections.abc import Collection, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple, TextIO

from astray.errors import UsageError

MOST_FILE_BYTES = 2_000_000_000
MOST_ROW_CHARACTERS = 4_000_000
_HEADER_WITHIN = 20
_CHUNK = 1 << 16
_BETWEEN = re.compile(r"[\s,\[\]]*")
_NOT_UTF8 = re.compile("[\udc80-\udcff]")
_TOO_LONG = f"it is longer than the limit of {MOST_ROW_CHARACTERS:,} characters"
_BAD_BYTES = "it is not UTF-8 text; save the file with the UTF-8 encoding"


class NoHeaderError(UsageError):
    """The file is not JSON, and no line near its top names a known column."""


class Row(NamedTuple):
    line: int
    fields: dict[str, Any]
    """The row's fields, keyed by `key_of` each name. Empty if the row has a fault."""
    fault: str = ""
    decimal_comma: bool = False
    """Whether the file's separator suggests that a comma in a number may be its decimal mark."""
    labels: tuple[tuple[str, object], ...] = ()
    """What a harness's log says of the row, to be shown with its grade."""

    def get(self, name: str) -> Any:
        """A field, or with dots in the name a field inside one. None if it is absent."""
        if (key := key_of(name)) in self.fields:
            return self.fields[key]
        outer, _, inner = name.partition(".")
        value = self.fields.get(key_of(outer))
        return _row(self.line, value).get(inner) if inner and isinstance(value, dict) else None


def key_of(name: str) -> str:
    """Normalize a column name, so that names match whatever their case and spacing."""
    return re.sub(r"[\s_-]+", "_", name.strip().lower())


def read_rows(path: Path, columns: Collection[str], most_bytes: int = MOST_FILE_BYTES) -> Iterator[Row]:
    """Read a file's rows, telling its format from the content. A CSV header is the first line with one of `columns`."""
    try:
        if not path.is_file():
            raise UsageError(f"{path} is not a file. Check the path.")
        if (size := path.stat().st_size) > most_bytes:
            raise UsageError(f"{path} has {size:,} bytes; the limit is {most_bytes:,}. Split it.")
        with path.open(encoding="utf-8-sig", errors="surrogateescape", newline="") as file:
            start = file.read(_CHUNK).lstrip()
            file.seek(0)
            if "\0" in start[:1000]:
                raise UsageError(
                    f"{path} is not UTF-8 text. Save it as JSON Lines or CSV, with the UTF-8 encoding."
                )
            # A fence or a comment above JSON is a bad row, not a CSV header.
            if not re.match(r"((```|#|//).*\n\s*)*[\[{]", start):
                yield from _table(path, file, {key_of(name) for name in columns})
            elif re.match(r"\[\s*[{\]]|\{\s*\n", start) or (
                start[0] == "{" and "\n" not in start.rstrip() and path.suffix == ".json"
            ):
                yield from _document(file, columns)
            else:
                yield from _lines(file)
    except OSError as error:
        raise UsageError(f"Cannot read {path}: {error.strerror}. Check its permissions.") from None


def start_of(path: Path) -> bytes:
    """A file's first bytes, to tell its format by. Empty if it cannot be read; `read_rows` reports why."""
    with suppress(OSError):
        if path.is_file():
            with path.open("rb") as file:
                return file.read(_CHUNK)
    return b""


def _row(line: int, value: object) -> Row:
    if not isinstance(value, dict):
        return Row(line, {}, "it is not a JSON object")
    fields = {key_of(name): field for name, field in value.items()}
    if len(fields) < len(value):
        return Row(line, {}, "two of its fields have the same name")
    return Row(line, fields)


def _lines(file: TextIO) -> Iterator[Row]:
    for number in itertools.count(1):
        line = file.readline(MOST_ROW_CHARACTERS + 1)
        if not line:
            return
        if len(line) > MOST_ROW_CHARACTERS:
            while line and not line.endswith(("\n", "\r")):
                line = file.readline(_CHUNK)
            yield Row(number, {}, _TOO_LONG)
        elif _NOT_UTF8.search(line):
            yield Row(number, {}, _BAD_BYTES)
        elif line.strip():
            try:
                yield _row(number, json.loads(line.lstrip("\ufeff")))
            except (ValueError, RecursionError) as error:
                yield Row(
                    number, {}, f"it is not valid JSON ({getattr(error, 'msg', 'too deep or too large')})"
                )


def _document(file: TextIO, columns: Collection[str]) -> Iterator[Row]:
    """The rows of a JSON array, or of objects one after another. Reading stops at a syntax error."""
    decode, text, place, line = json.JSONDecoder().raw_decode, "", 0, 1
    while True:
        between = _BETWEEN.match(text, place)
        assert between is not None
        start = between.end()
        line, place = line + text.count("\n", place, start), start
        try:
            value, end = decode(text, start)
        except (ValueError, RecursionError):
            text, place = text[start:], 0
            more = "" if len(text) > MOST_ROW_CHARACTERS else file.read(max(_CHUNK, len(text)))
            if more:
                text += more
                continue
            if text:
                yield Row(
                    line, {}, f"it is not valid JSON, or {_TOO_LONG}; the rest of the file was not read"
                )
            return
        if _NOT_UTF8.search(text, start, end):
            yield Row(line, {}, _BAD_BYTES)
        else:
            yield from _unwrapped(_row(line, value), columns)
        line, place = line + text.count("\n", start, end), end


def _unwrapped(row: Row, columns: Collection[str]) -> list[Row]:
    """The rows of an object such as `{"data": [...]}`, or else the row itself."""
    lists = [one for one in row.fields.values() if isinstance(one, list) and one and isinstance(one[0], dict)]
    if len(lists) == 1 and all(row.get(name) is None for name in columns):
        return [_row(row.line, one) for one in lists[0]]
    return [row]


def _table(path: Path, file: TextIO, columns: set[str]) -> Iterator[Row]:
    csv.field_size_limit(max(csv.field_size_limit(), MOST_ROW_CHARACTERS))
    above, separator, header = _header(path, file, columns)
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
        if not any(cell.strip() for cell in cells) or list(map(key_of, cells)) == header:
            continue
        if any(map(_NOT_UTF8.search, cells)):
            yield Row(line, {}, _BAD_BYTES)
        elif any(cell.strip() for cell in cells[len(header) :]):
            yield Row(
                line,
                {},
                f"it has more cells than the header; put quotes around text that holds {separator!r}",
            )
        else:
            yield Row(line, dict(zip(header, cells, strict=False)), decimal_comma=separator == ";")


def _header(path: Path, file: TextIO, columns: set[str]) -> tuple[int, str, list[str]]:
    """Find the header below any title rows, and return its line number, the separator and the names."""
    for number in range(1, _HEADER_WITHIN + 1):
        line = file.readline(_CHUNK)
        for separator in ",;\t|":
            header = [key_of(cell) for cell in next(csv.reader([line], delimiter=separator), [])]
            if len(header) > 1 and columns & set(header):
                if twice := [name for name in header if name and header.count(name) > 1]:
                    raise UsageError(f"{path} has two columns named {twice[0]!r}. Rename one.")
                return number, separator, header
    file.seek(0)
    if not (start := file.read(_CHUNK).strip()):
        raise UsageError(f"{path} is empty.")
    raise NoHeaderError(
        f"{path} is not JSON Lines, JSON, or CSV with a header that has one of: "
        f"{', '.join(sorted(columns))}. It starts with {start.splitlines()[0][:200]!r}."
    )
