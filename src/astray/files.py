"""Reading the user's text files, and writing ours so that a crash leaves the old file or the new."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from astray.errors import AstrayError, UsageError

TEMPORARY = ".astray-tmp"


def read_text(path: Path, what: str, limit: int) -> str:
    """A UTF-8 file of at most `limit` bytes, without its byte-order mark and with plain line ends."""
    try:
        if (size := path.stat().st_size) > limit:
            raise UsageError(f"The {what} {path} has {size:,} bytes; the limit is {limit:,}.")
        return path.read_text(encoding="utf-8-sig")
    except OSError as error:
        raise UsageError(f"Cannot read the {what} {path}: {error.strerror}. Check the path.") from None
    except UnicodeDecodeError:
        raise UsageError(f"The {what} {path} is not UTF-8 text. Save it with the UTF-8 encoding.") from None


def cannot_write(path: Path, error: OSError) -> AstrayError:
    return AstrayError(
        f"Cannot write {path}: {error.strerror}. Finished results are kept. "
        "Free some space or fix the permissions, then run the same command again."
    )


@contextmanager
def replacing(path: Path) -> Iterator[BinaryIO]:
    """A file that takes the place of `path` once it is wholly written."""
    temporary = path.with_name(f".{path.name}.{os.getpid()}{TEMPORARY}")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with temporary.open("wb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        temporary.replace(path)
    except OSError as error:
        raise cannot_write(path, error) from None
    finally:
        if temporary.is_file():
            temporary.unlink()
