"""What the tests share with the script that wrote their fixtures. It uses only astray's public names."""

import json
import math
import os
import re
from pathlib import Path
from unittest import mock

import command
from loopback import Loopback, openai_reply
from simulated_service import Service, is_trial

RELEASE = "c4045e9"
ARCHIVE = Path(__file__).with_name(f"{RELEASE}.tar.xz")
EXPECTED = Path(__file__).with_name(f"{RELEASE}.json")
PORT = 24459
"""A remote run's address is part of its key and its folder's name. This port is below the ephemeral ones."""


class FixedLoopback(Loopback):
    allow_reuse_address = True

    def server_bind(self):
        self.server_address = ("127.0.0.1", PORT)
        super().server_bind()


def service(request):
    """The simulated service cannot read word problems, so those of `words.jsonl` get scripted replies."""
    posed = request.body["messages"][0]["content"].rpartition("Context:")[2] if is_trial(request) else ""
    if "Nora has 14 shells" in posed:
        added = [number for number in re.findall(r"\d+", posed) if number not in ("14", "5")]
        amount = int(added[0]) if len(posed) % 2 else 5
        text = f"Nora has 14 + {amount} = {14 + amount} shells.\nThe final answer is {14 + amount}."
        return openai_reply(text, tokens=(len(str(request.body)) // 4, 30))
    if "Tom has 30 stamps" in posed and len(posed) % 2:
        return openai_reply("Tom has" + " many" * 510, "length", tokens=(len(str(request.body)) // 4, 512))
    return Service()(request)


def expected():
    return json.loads(EXPECTED.read_bytes())


def saved(name):
    """What the release made of a fixture, from the archive unpacked in the working folder."""
    return json.loads(Path("expected", f"{name}.json").read_bytes())


def figures_of(report):
    rows = report.observations.astype(object)
    return json.loads(report.to_json()) | {
        "complete": report.complete,
        "missing": report.missing,
        "usage": report.usage,
        "observations": rows.where(rows.notna(), None).to_dict("records"),
    }


def differences(now, then, tolerance=1e-9, place=""):
    """Where `now` departs from `then`. A dict may have gained keys."""
    if isinstance(then, dict) and isinstance(now, dict):
        return [
            found
            for key, value in then.items()
            for found in differences(now.get(key, "<absent>"), value, tolerance, f"{place}.{key}")
        ]
    if isinstance(then, list) and isinstance(now, list):
        if len(now) != len(then):
            return [f"{place} had {len(then)} entries, and has {len(now)}"]
        return [
            found
            for index, pair in enumerate(zip(now, then, strict=True))
            for found in differences(*pair, tolerance, f"{place}[{index}]")
        ]
    if isinstance(then, float) and isinstance(now, int | float):
        same = math.isclose(now, then, rel_tol=tolerance, abs_tol=tolerance)
    else:
        same = now == then
    return [] if same else [f"{place} was {then!r}, and is {now!r}"]


def fields_in(value, place=""):
    """The dotted name of every field, at any depth."""
    if isinstance(value, list):
        return set().union(*(fields_in(one, place) for one in value))
    if isinstance(value, dict):
        return set().union(*({place + key} | fields_in(one, f"{place}{key}.") for key, one in value.items()))
    return set()


def files_in(folder):
    return sorted(path.relative_to(folder).as_posix() for path in folder.rglob("*") if path.is_file())


def lines_in(path):
    return [json.loads(line) for line in Path(path).read_bytes().splitlines()]


def keys_in(folder):
    """For each run in a folder, by its place there."""
    manifests = {path.parent: json.loads(path.read_bytes()) for path in sorted(folder.rglob("run.json"))}
    return {
        run.relative_to(folder).as_posix(): {name: manifest[name] for name in ("key", "problems_sha256")}
        for run, manifest in manifests.items()
    }


def trees_in(page):
    """The explorer's premises for each trial."""
    data = re.search(r'<script id="data"[^>]*>(.*?)</script>', page.read_text("utf-8"), re.DOTALL)[1]
    return {
        f"{case['id']}/{case['condition']}/{case['distance']}": [
            {"subject": node[2], "parent": node[3]} for node in case["nodes"]
        ]
        for case in json.loads(data)["cases"]
    }


def flags_of(*words):
    """Those that head a line of --help, so that a mention in another flag's text does not count."""
    with mock.patch.dict(os.environ, COLUMNS="300"):
        shown = re.sub(r"\x1b\[[\d;]*m", "", command.astray(*words, "--help").stdout)
    heads = re.findall(r"^[│| *]*((?:--?[a-z][a-z-]*,? +)+)", shown, re.MULTILINE)
    return sorted({flag for head in heads for flag in head.replace(",", " ").split()})
