"""How many of astray's files does the simplest simulated `measure` pass through?

A file counts if one of its functions is called. Being imported does not count. Prints the files, in the order
in which they are first reached, and their number.
"""

import inspect
import sys
from contextlib import redirect_stdout, suppress
from pathlib import Path
from tempfile import TemporaryDirectory, TemporaryFile
from types import FrameType

import astray
from astray.cli import main as command

PACKAGE = f"{Path(astray.__file__).parent}/"


def is_importing(frame: FrameType | None) -> bool:
    """Whether one of astray's modules is being imported somewhere up the stack."""
    while frame:
        if frame.f_code.co_name == "<module>" and frame.f_code.co_filename.startswith(PACKAGE):
            return True
        frame = frame.f_back
    return False


def main() -> None:
    reached: dict[str, None] = {}

    def note(frame: FrameType, *_: object) -> None:
        file, is_function = frame.f_code.co_filename, frame.f_code.co_flags & inspect.CO_OPTIMIZED
        is_ours = file.startswith(PACKAGE) and file.endswith(".py")
        if file not in reached and is_function and is_ours and not is_importing(frame):
            reached[file] = None

    with TemporaryDirectory() as folder, TemporaryFile("w") as answer, redirect_stdout(answer):
        sys.argv = ["astray", "measure", "--model", "sim:horizon=3", "--conditions", "base", "--out", folder]
        sys.settrace(note)
        with suppress(SystemExit):
            command()
        sys.settrace(None)
    print(*(file.removeprefix(PACKAGE) for file in reached), f"{len(reached)} files", sep="\n")


if __name__ == "__main__":
    main()
