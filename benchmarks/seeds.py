"""Running one function on many seeds, on all cores, so that a stopped benchmark goes on where it was."""

import argparse
import json
from collections.abc import Callable, Sequence
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from rich.console import Console
from rich.progress import track


def parser_for(description: str, rows: str) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--seeds", type=int, default=100)
    parser.add_argument("--first-seed", type=int, default=0)
    parser.add_argument("--rows", type=Path, default=Path(rows), help="the file that keeps each run's result")
    parser.add_argument("--jobs", type=int, default=None, help="processes; default: one a core")
    return parser


def rows_of(run: Callable[[tuple], dict], jobs: Sequence[tuple], arguments: argparse.Namespace) -> list[dict]:
    """Return the row of each job, and run only the jobs that the file of rows lacks."""
    arguments.rows.parent.mkdir(parents=True, exist_ok=True)
    with arguments.rows.open("a+", buffering=1) as file, ProcessPoolExecutor(arguments.jobs) as pool:
        file.seek(0)
        rows = {tuple(row["job"]): row for row in map(json.loads, file)}
        todo = [job for job in jobs if job not in rows]
        finished = track(pool.map(run, todo), "Runs", total=len(todo), console=Console(stderr=True))
        for job, row in zip(todo, finished, strict=True):
            rows[job] = {"job": job} | row
            print(json.dumps(rows[job]), file=file)
    return [rows[job] for job in jobs]
