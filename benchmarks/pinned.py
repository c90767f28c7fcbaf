"""Does a change to the code change what astray asks, stores or reports?

    python benchmarks/pinned.py record before.json      # on the old code
    python benchmarks/pinned.py record after.json       # on the new code
    python benchmarks/pinned.py compare before.json after.json

It records the requests, the stored replies and the report's JSON of a spread of small runs. It uses only the
public functions and the documented files, so the same script runs on both sides of a redesign.
"""

import argparse
import hashlib
import json
import logging
import math
import os
import sys
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory

import astray

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from loopback import Loopback, openai_error
from simulated_service import Service, is_trial
from tiny_models import save_tiny_model

TOLERANCE = 1e-4
SIMULATED = "sim:horizon=3,slope=4,heuristic=overlap"
THINKER = "sim:horizon=3,heuristic=overlap,tempted=0.6"
QUIET = {"progress": False}
WORD_PROBLEMS = [
    {"question": "Ann has 3 pens. She buys 4 more pens. How many pens does Ann have?", "answer": "7"},
    {"question": "Tom has 9 figs. He eats 2 figs. How many figs does Tom have left?", "answer": "7"},
]

Case = Callable[[], object]
"""Makes a run in the folder `out`, and returns the requests that its model saw, if it can see them."""


def run(experiment: str, **options: object) -> Case:
    return lambda: astray.run(experiment, out="out", **QUIET | options) and None


def measure(**options: object) -> Case:
    return lambda: astray.measure(out="out", **QUIET | options) and None


def in_turn(*cases: Case) -> Case:
    return lambda: [case() for case in cases]


def function_on_word_problems() -> list[str]:
    prompts = []

    def model(prompt: str) -> str:
        prompts.append(prompt)
        return "3 + 4 = 7. The final answer is 7."

    Path("words.jsonl").write_text("\n".join(map(json.dumps, WORD_PROBLEMS)))
    astray.run("gsm8k", model=model, data="words.jsonl", out="out", **QUIET)
    return prompts


def served(experiment: str, prefill: str, fails_at: int | None = None, **options: object) -> Case:
    """A loopback service. With `fails_at`, it ends the run at that trial, and the same call then resumes."""

    def case() -> list[str]:
        service, answered = Service(prefill), []

        def handler(request: object) -> object:
            if is_trial(request):
                answered.append(json.dumps(request.body, sort_keys=True))
                if len(answered) == fails_at:
                    return openai_error(401)
            return service(request)

        with Loopback(handler) as server:
            given = {"model": "openai:served", "base_url": server.url, "price": "1,2", "concurrency": 1}
            call = (
                measure(**given | options) if experiment == "measure" else run(experiment, **given | options)
            )
            if fails_at:
                with suppress(astray.AstrayError):
                    call()
            call()
        return sorted(answered)

    return case


def killed(start: Case, lines: int) -> Case:
    """The run loses all results after so many lines, with the next one torn, and is resumed."""

    def case() -> None:
        start()
        results = Path("out/results.jsonl")
        stored = results.read_bytes().splitlines(keepends=True)
        results.write_bytes(b"".join(stored[:lines]) + stored[lines][:40])
        start()

    return case


def shards() -> None:
    for number in (1, 2):
        astray.run("horizon", model=SIMULATED, n=6, shard=f"{number}/2", out=f"shard{number}", **QUIET)
    astray.merge("shard1", "shard2", out="out")


def reused() -> None:
    astray.run("horizon", model=SIMULATED, n=3, conditions="overlap", **QUIET)
    astray.run("horizon", model=SIMULATED, n=6, history="0,1", **QUIET).html.parent.rename("out")


def cases(tiny: str) -> dict[str, Case]:
    small = {"model": tiny, "n": 1, "shots": "none", "conditions": "overlap"}
    domains = "natural,logic,routes,code,apples-de,apples-ja"
    return {
        **{
            f"{experiment} by {protocol}": run(experiment, model=SIMULATED, n=6, protocol=protocol)
            for experiment in ("stepwise", "horizon", "crowded")
            for protocol in ("score", "continue", "ask")
        },
        "chain": run("chain", model=THINKER, n=8, domain=f"apples,{domains}"),
        "shots": run("shots", model=SIMULATED, n=5),
        "gsm8k": function_on_word_problems,
        "domains": run("horizon", model=THINKER, n=2, max_distance=3, domain=domains, protocol="ask"),
        "remedies": run("stepwise", model=SIMULATED, n=5, remedy="backward,question-first"),
        "samples": run("stepwise", model=SIMULATED, n=5, temperature=1, repeats=2),
        "measure by score": measure(model=SIMULATED, conditions="overlap"),
        "measure by ask": measure(model=THINKER, conditions="overlap", protocol="ask"),
        "measure of two arms": measure(model=SIMULATED, conditions="base", domain="apples,logic"),
        "measure to its limit": measure(model="sim:horizon=99", conditions="base", max_distance=12),
        "finer measure": in_turn(
            measure(model=SIMULATED, conditions="base", precision=0.3),
            measure(model=SIMULATED, conditions="overlap"),
        ),
        "growth": in_turn(
            run("horizon", model=SIMULATED, n=3, conditions="overlap", history="1"),
            run("horizon", model=SIMULATED, n=6, conditions="overlap,position", history="0,1"),
        ),
        "reuse": reused,
        "killed sweep": killed(run("stepwise", model=SIMULATED, n=8), lines=3),
        "shards": shards,
        "workers": run("horizon", model=SIMULATED, n=6, workers=2),
        "several models": run("horizon", model=[SIMULATED, "sim:horizon=5"], n=6, conditions="overlap"),
        "served by continue": served("stepwise", "continues", n=3),
        "served by ask": served("horizon", "restarts", n=1, conditions="overlap"),
        "served measure, stopped": served("measure", "continues", fails_at=30, conditions="base"),
        "network": measure(model="ref:planner", conditions="base"),
        "transformer by score": run("stepwise", **small),
        "transformer by continue": run("stepwise", protocol="continue", max_tokens=12, **small),
    }


def replies_in(folder: Path) -> dict[str, object]:
    """The last reply to each trial, by its model and by a hash of its problem's text, whatever the order of lines."""
    replies = {}
    for results in folder.rglob("results.jsonl"):
        manifest = json.loads(results.with_name("run.json").read_text())
        model = Path(manifest["settings"]["model"]).name
        problems = map(json.loads, results.with_name("problems.jsonl").read_text().splitlines())
        replies[f"{model} problems"] = sorted(digest(one) for one in problems)
        replies[f"{model} examples"] = [digest(plan["preambles"]) for plan in manifest["plans"]]
        for line in map(json.loads, results.read_text().splitlines()):
            for reply in line["replies"]:
                trial = [reply.get(name) for name in ("id", "condition", "distance", "repeat")]
                replies[f"{model} {line['arm']} {trial}"] = reply
    return replies


def digest(value: object) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:16]


def record(file: Path, only: str) -> None:
    logging.disable(logging.WARNING)
    pinned, file = {}, file.resolve()
    with TemporaryDirectory() as scratch:
        tiny = f"hf:{save_tiny_model(Path(scratch) / 'tiny')}"
        for place, (name, case) in enumerate(cases(tiny).items()):
            if only not in name:
                continue
            print(name, file=sys.stderr)
            (folder := Path(scratch) / str(place)).mkdir()
            os.chdir(folder)
            requests = case()
            report = astray.report("out").to_json().replace(scratch, "")
            pinned[name] = {
                "requests": requests,
                "replies": replies_in(Path("out")),
                "report": json.loads(report),
            }
        os.chdir(file.parent)
    file.write_text(json.dumps(pinned))


def differences(before: object, after: object, where: str) -> Iterator[str]:
    if isinstance(before, dict) and isinstance(after, dict):
        for key in before | after:
            yield from differences(before.get(key, "absent"), after.get(key, "absent"), f"{where}/{key}")
    elif isinstance(before, list) and isinstance(after, list) and len(before) == len(after):
        for place, pair in enumerate(zip(before, after, strict=True)):
            yield from differences(*pair, f"{where}/{place}")
    elif isinstance(before, float) and isinstance(after, float):
        if not math.isclose(before, after, rel_tol=0, abs_tol=TOLERANCE):
            yield f"{where}: {before} became {after}"
    elif before != after:
        yield f"{where}: {str(before)[:200]} became {str(after)[:200]}"


def compare(before: Path, after: Path) -> int:
    """Compare the runs that `after` holds, and return the exit code."""
    old, new = (json.loads(file.read_text()) for file in (before, after))
    changed = 0
    for name in new:
        if found := list(differences(old.get(name), new[name], name)):
            changed += 1
            print(*found[:5], f"{name}: {len(found)} differences", sep="\n")
    print(f"{len(new) - changed} of {len(new)} runs are equal.")
    return 1 if changed else 0


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("action", choices=["record", "compare"])
    parser.add_argument("files", type=Path, nargs="+")
    parser.add_argument("--only", default="", help="record only the runs with these letters in their name")
    arguments = parser.parse_args()
    if arguments.action == "record":
        record(*arguments.files, arguments.only)
    else:
        sys.exit(compare(*arguments.files))


if __name__ == "__main__":
    main()
