"""Rows from JSON Lines, or from a JSON document in any of the shapes in which tables are saved."""

import json
import re
from collections.abc import Collection, Iterator
from typing import IO, Any

from astray.reading.files.rows import MOST_ROW_CHARACTERS, TOO_DEEP, TOO_LARGE, TOO_LONG, Row, key_of, row_of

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
