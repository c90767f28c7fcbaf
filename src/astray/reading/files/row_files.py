"""From a path to its rows: which format the file has, and whether it is within the limit."""

import bz2
import gzip
import lzma
import zlib
from collections.abc import Callable, Collection, Iterator
from pathlib import Path
from typing import IO, Any

import filetype

from astray.errors import UsageError
from astray.reading.files.json_rows import is_json, json_rows
from astray.reading.files.rows import MOST_FILE_BYTES, MOST_ROW_CHARACTERS, Row
from astray.reading.files.table_rows import csv_rows, parquet_rows, refuse_over, workbook_rows

_COMPRESSED: dict[str, Callable[..., IO[Any]]] = {"gz": gzip.open, "bz2": bz2.open, "xz": lzma.open}
_ZIPPED = ("zip", "xlsx")
_UNSUPPORTED = ("xls", "ods", "docx", "pdf", "zst", "7z", "rar", "sqlite")
_FORMATS = "JSON Lines, JSON or CSV in UTF-8, as xlsx, or as Parquet with a name that ends in .parquet"
_CHUNK = 1 << 22


def kind_of(path: Path) -> str:
    """The usual suffix of a binary file's format, without its dot. Empty for text."""
    kind = filetype.guess_extension(str(path))
    if kind in (*_COMPRESSED, *_ZIPPED, *_UNSUPPORTED):
        return "zip" if kind in _ZIPPED else str(kind)
    return "parquet" if path.suffix.lower() in (".parquet", ".pq") else ""


def read_rows(path: Path, columns: Collection[str], most_bytes: int = MOST_FILE_BYTES) -> Iterator[Row]:
    """Read a file's rows. A table's header is the first line with one of `columns`."""
    try:
        if not path.is_file():
            raise UsageError(f"{path} is not a file. Check the path.")
        if (size := path.stat().st_size) > most_bytes:
            raise UsageError(f"{path} has {size:,} bytes; the limit is {most_bytes:,}. Split it.")
        kind = kind_of(path)
        if kind in _UNSUPPORTED:
            raise UsageError(f"{path} is in the {kind} format, which is not read. Save it as {_FORMATS}.")
        if kind == "parquet":
            yield from parquet_rows(path, most_bytes)
        elif kind == "zip":
            yield from workbook_rows(path, columns, most_bytes)
        else:
            if kind:
                _check_unzipped_size(path, kind, most_bytes)
            # Bytes that are not UTF-8 are kept as surrogates, so that only their rows are left out.
            with _COMPRESSED.get(kind, open)(
                path, "rt", encoding="utf-8-sig", errors="surrogateescape"
            ) as file:
                yield from _text_rows(path, file, columns)
    except OSError as error:
        raise UsageError(f"Cannot read {path}: {error.strerror}. Check its permissions.") from None


def _check_unzipped_size(path: Path, kind: str, most_bytes: int) -> None:
    """Unzip once without keeping anything, so that a file too large or damaged gives no row at all."""
    with _COMPRESSED[kind](path, "rb") as file:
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
        raise UsageError(f"{path} is not UTF-8 text. Save it as {_FORMATS}.")
    return json_rows(file, start, columns) if is_json(start) else csv_rows(path, file, start, columns)
