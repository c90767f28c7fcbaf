"""This module reads the user's text files, and writes ours so that a crash leaves the old file or the new."""

import errno
import hashlib
import os
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, Any, BinaryIO

from astray.errors import AstrayError, UsageError

TEMPORARY = ".astray-tmp"
CACHE_VARIABLE = "ASTRAY_CACHE"
RUNS = Path("runs")
"""Where output goes when the user names no folder."""
EXPLANATIONS = "explain"
"""The name of the folder in a run that `astray explain` fills."""
PAPER = "paper"
"""The name of an export's folder."""


def cache_folder() -> Path:
    """Return the folder where astray keeps what it can fetch or work out again."""
    from platformdirs import user_cache_dir

    return Path(os.environ.get(CACHE_VARIABLE) or user_cache_dir("astray")).expanduser()


def open_text(path: Path, opener: Callable[..., IO[Any]] = open, errors: str = "strict") -> IO[str]:
    """Open a UTF-8 file for reading, without its byte-order mark. `opener` may be one such as `gzip.open`."""
    return opener(path, "rt", encoding="utf-8-sig", errors=errors)


def read_text(path: Path, what: str, limit: int) -> str:
    """Read a UTF-8 file of at most `limit` bytes, without its byte-order mark and with plain line ends."""
    try:
        if (size := path.stat().st_size) > limit:
            raise UsageError(f"The {what} {path} has {size:,} bytes; the limit is {limit:,}.")
        with open_text(path) as file:
            return file.read()
    except OSError as error:
        raise UsageError(f"Cannot read the {what} {path}: {error.strerror}. Check the path.") from None
    except UnicodeDecodeError:
        raise UsageError(f"The {what} {path} is not UTF-8 text. Save it with the UTF-8 encoding.") from None


def cannot_write(path: Path, error: OSError) -> AstrayError:
    if error.errno in (errno.EACCES, errno.EPERM, errno.EROFS):
        return AstrayError(
            f"Cannot write {path}: {error.strerror}. Choose a folder that you can write to with --out."
        )
    return AstrayError(
        f"Cannot write {path}: {error.strerror}. Finished results are kept. "
        "Free some space, then run the same command again."
    )


def inside(folder: Path, name: str) -> Path:
    """Return a path in the folder, and refuse one that a link leads out of it. The folder may be someone else's."""
    if not (path := folder / name).resolve().is_relative_to(folder.resolve()):
        raise UsageError(
            f"{path} is a link out of {folder}, so nothing is written there. Remove it, or give --out."
        )
    return path


def clear_stale(folder: Path, name: str = "*") -> None:
    """Remove the temporary files of this name that were left by processes which have died."""
    for path in folder.glob(f".{name}.*{TEMPORARY}"):
        with suppress(OSError):
            if not _is_running(path.name.removesuffix(TEMPORARY).rpartition(".")[2]):
                path.unlink()


def _is_running(process: str) -> bool:
    try:
        return os.name == "posix" and os.getpgid(int(process)) >= 0
    except (ProcessLookupError, ValueError, OverflowError):
        return False


@contextmanager
def replacing(path: Path) -> Iterator[BinaryIO]:
    """Open a file that takes the place of `path` once it is wholly written."""
    temporary = path.with_name(f".{path.name}.{os.getpid()}{TEMPORARY}")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        temporary.unlink(missing_ok=True)
        with temporary.open("xb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        temporary.replace(path)
    except OSError as error:
        raise cannot_write(path, error) from None
    finally:
        if temporary.is_file():
            temporary.unlink()


def default_folder(label: str, settings: str) -> Path:
    """Name a folder under `runs/`. The same settings give the same folder, so the same command resumes."""
    name = re.sub(r"[^\w.]+", "-", label, flags=re.ASCII).strip("-")[:80]
    return RUNS / f"{name}-{hashlib.sha256(settings.encode()).hexdigest()[:8]}"
