"""From a path to its rows: which format the file has, and whether it is within the limit."""

import bz2
import gzip
import lzma
import zipfile
import zlib
from collections.abc import Callable, Collection, Iterator
from pathlib import Path
from typing import IO, Any, Literal

import filetype
from pydantic_core import from_json

from astray.errors import UsageError
from astray.files import open_text
from astray.reading.files.json_rows import is_json, json_rows
from astray.reading.files.rows import MOST_FILE_BYTES, MOST_ROW_CHARACTERS, Row
from astray.reading.files.table_rows import csv_rows, parquet_rows, refuse_over, workbook_rows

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
