"""The chat templates of real models, from the copies that TRL ships."""

from importlib.util import find_spec
from pathlib import Path

FOLDER = Path(find_spec("trl").origin).parent / "chat_templates"


def real_template(name):
    return FOLDER / f"{name}.jinja"
