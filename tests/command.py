"""Run the real command line in a process of its own."""

import os
import subprocess
import sys

PROGRAM = """
from importlib.machinery import PathFinder
find = PathFinder.find_spec
PathFinder.find_spec = lambda name, *rest: None if name in {!r} else find(name, *rest)
import astray.__main__
"""


def words(*arguments, without=()):
    """The command, in a Python that cannot import the packages in `without`."""
    return [sys.executable, "-c", PROGRAM.format(without), *map(str, arguments)]


def environment():
    return os.environ | {"OMP_NUM_THREADS": "1"}


def astray(*arguments, cwd=None, without=()):
    return subprocess.run(
        words(*arguments, without=without), cwd=cwd, env=environment(), capture_output=True, text=True
    )
