"""What the tests share with the scripts that wrote their fixtures."""

import hashlib
import json
import math
import os
import re
from collections import Counter
from contextlib import contextmanager
from pathlib import Path
from unittest import mock

import command
from loopback import Loopback, openai_reply
from simulated_service import Service, is_trial

from astray.models.simulated.reasoner import Reasoner

RELEASE = "c4045e9"
ARCHIVE = Path(__file__).with_name(f"{RELEASE}.tar.xz")
EXPECTED = Path(__file__).with_name(f"{RELEASE}.json")
PORT = 24459
"""A remote run's address is part of its key and its folder's name. This port is below the ephemeral ones."""
FORMAT_2_RELEASE, FORMAT_2_PORT = "5897303", PORT + 1
FORMAT_2_ARCHIVE = Path(__file__).with_name(f"{FORMAT_2_RELEASE}.tar.xz")


class FixedLoopback(Loopback):
    allow_reuse_address = True

    def __init__(self, handler, port=PORT):
        self._port = port
        super().__init__(handler)

    def server_bind(self):
        self.server_address = ("127.0.0.1", self._port)
        super().server_bind()


@contextmanager
def simulated_requests():
    """Gives a list, to which a hash of each request to a simulated model is added, with its limit and stops."""
    hashes = []

    def recording(method):
        def record(self, requests):
            # The releases' prompts had only three texts, and neither tools nor a system prompt.
            assert not any(part for one in requests for part in one.prompt[3:])
            as_released = [json.dumps([one.prompt[:3], *one[1:]]) for one in requests]
            hashes.extend(hashlib.sha256(one.encode()).hexdigest()[:8] for one in as_released)
            return method(self, requests)

        return record

    with mock.patch.multiple(
        Reasoner, score=recording(Reasoner.score), generate=recording(Reasoner.generate)
    ):
        yield hashes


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


def trials_in(results):
    return Counter(
        (line["arm"], reply["id"], reply["condition"], reply.get("distance"))
        for line in lines_in(results)
        for reply in line["replies"]
    )


def cut(results):
    """Leaves the first half of the lines, and a torn one. Gives the whole lines."""
    lines = results.read_bytes().splitlines(keepends=True)
    kept = b"".join(lines[: len(lines) // 2])
    results.write_bytes(kept + lines[len(lines) // 2][:40])
    return kept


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
