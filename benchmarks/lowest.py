"""Install the lowest allowed version of every direct dependency in a new environment, and run astray there."""

import argparse
import re
import subprocess
import tomllib
import venv
from pathlib import Path
from tempfile import TemporaryDirectory

ROOT = Path(__file__).parents[1]
COMMANDS = [
    "--help",
    "run --help",
    "run horizon --model sim:horizon=2,heuristic=overlap --cue-on wrong,right -n 5 --out sweep",
    "measure --model sim:horizon=3 --conditions base --out measured",
    "export sweep measured",
]
WITH_EXTRAS = {
    "cluster": "run stepwise --model sim:horizon=2 -n 2 --workers 1",
    "openai": "run chain --model openai:gpt-4o-mini -n 1 --dry-run",
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("extras", nargs="*", help="such as cluster openai local")
    extras = parser.parse_args().extras
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    # Some extras need newer core packages than astray does, so with extras only theirs are pinned.
    wanted = [one for extra in extras for one in project["optional-dependencies"][extra]] or project[
        "dependencies"
    ]
    pins = [re.sub(r">=([^,]+).*", r"==\1", one) for one in wanted]
    with TemporaryDirectory() as folder:
        venv.create(folder, with_pip=True)
        subprocess.run([f"{folder}/bin/pip", "install", "--quiet", "--no-compile", *pins, ROOT], check=True)
        for command in [*COMMANDS, *(WITH_EXTRAS[extra] for extra in extras if extra in WITH_EXTRAS)]:
            words = [f"{folder}/bin/astray", *command.split()]
            subprocess.run(words, cwd=folder, check=True, stdout=subprocess.DEVNULL)
    print("These work together:", *pins)


if __name__ == "__main__":
    main()
