"""Runs `astray run` through the OpenAI SDK against a simulated service on loopback. Prints JSON Lines.

One run measures the rate with slow replies. Another meets faults and a kill, and must end with the same figures.
"""

import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from loopback import Loopback
from simulated_service import Service, faulty, is_trial

LATENCY, IN_FLIGHT, PROBLEMS, TRIALS = 0.2, 64, 300, 300 * 12


def start(server: Loopback, out: Path, *more: str) -> subprocess.Popen:
    command = [
        sys.executable,
        "-m",
        "astray",
        "run",
        "stepwise",
        "--model",
        "openai:mock",
        "--protocol",
        "ask",
    ]
    command += [
        "--base-url",
        server.url,
        "-n",
        str(PROBLEMS),
        "--concurrency",
        str(IN_FLIGHT),
        "--out",
        str(out),
    ]
    return subprocess.Popen(
        [*command, "--json", *more], stdout=subprocess.PIPE, env=os.environ | {"OPENAI_API_KEY": "none"}
    )


def lines(out: Path) -> int:
    return (out / "results.jsonl").read_bytes().count(b'"id":') if (out / "results.jsonl").exists() else 0


def main() -> None:
    service, answered = Service(), []

    def slow(request):
        arrived, reply = time.perf_counter(), service(request)
        time.sleep(max(0, arrived + LATENCY - time.perf_counter()))
        if is_trial(request):
            answered.append((arrived, time.perf_counter(), request.body["messages"][0]["content"]))
        return reply

    with tempfile.TemporaryDirectory() as folder, Loopback(slow) as server:
        clean, _ = start(server, Path(folder, "clean")).communicate()
        rate = len(answered) / (max(one[1] for one in answered) - min(one[0] for one in answered))
        line = {
            "name": "remote_vs_ideal",
            "ratio": round(rate * LATENCY / IN_FLIGHT, 3),
            "per_second": round(rate),
        }
        print(json.dumps(line | {"requests": len(answered)}), flush=True)

        server.handler, out = faulty(slow, 0.3), Path(folder, "faulty")
        process = start(server, out, "--timeout", "2")
        while lines(out) < TRIALS // 2 and process.poll() is None:
            time.sleep(0.1)
        process.kill()
        process.wait()
        time.sleep(2 * LATENCY)
        kept, resumes, figures = lines(out), 0, b""
        answered.clear()
        while resumes < 3 and process.returncode:
            resumes, process = resumes + 1, start(server, out, "--timeout", "2")
            figures, _ = process.communicate()
        again = len({prompt for *_, prompt in answered}) - (TRIALS - kept)
        line = {
            "name": "remote_with_faults",
            "same_figures": bool(clean) and figures == clean,
            "kept_at_kill": kept,
        }
        print(json.dumps(line | {"resumes": resumes, "stored_and_asked_again": again}))


if __name__ == "__main__":
    main()
