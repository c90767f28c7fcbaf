"""Where output goes when the user names no folder."""

import hashlib
import re
from pathlib import Path


def default_folder(label: str, settings: str) -> Path:
    """The same settings give the same folder, so the same command resumes."""
    name = re.sub(r"[^\w.]+", "-", label, flags=re.ASCII).strip("-")[:80]
    return Path("runs") / f"{name}-{hashlib.sha256(settings.encode()).hexdigest()[:8]}"
