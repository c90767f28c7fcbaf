"""Where output goes when the user names no folder."""

import hashlib
import re
from pathlib import Path

RUNS = Path("runs")
PAPER = "paper"
"""An export's folder."""
EXPLANATIONS = "explain"
"""The folder in a run that `astray explain` writes to."""


def default_folder(label: str, settings: str) -> Path:
    """The same settings give the same folder, so the same command resumes."""
    name = re.sub(r"[^\w.]+", "-", label, flags=re.ASCII).strip("-")[:80]
    return RUNS / f"{name}-{hashlib.sha256(settings.encode()).hexdigest()[:8]}"


def shard_folder(whole: Path, number: int | str, count: int) -> Path:
    return whole.with_name(f"{whole.name}-shard-{number}-of-{count}")
