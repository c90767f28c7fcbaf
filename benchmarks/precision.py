"""How far bfloat16 moves what a run reports, against float32, on `stepwise` forks."""

import argparse
import json

import numpy as np
from scipy.special import expit
from workload import problems, two_candidates

from astray.models.hf import open_hf


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--problems", type=int, default=4)
    parser.add_argument("--model", default="HuggingFaceTB/SmolLM2-135M-Instruct", help="hub id or folder")
    parser.add_argument("--device", default="cpu")
    options = parser.parse_args()
    calls = [list(map(two_candidates, trials)) for trials in problems(options.problems)]
    scores = []
    for dtype in ("float32", "bfloat16"):
        backend = open_hf(options.model, device=options.device, dtype=dtype)
        scores.append(np.array([row for call in calls for row in backend.score(call)]))
    error = abs(scores[1] - scores[0])
    exact, rough = (expit(each[:, 1] - each[:, 0]) for each in scores)
    figures = {
        "mean_nats": error.mean(),
        "max_nats": error.max(),
        "mean_preference_error": abs(rough - exact).mean(),
        "max_preference_error": abs(rough - exact).max(),
        "shift_of_mean_preference": (rough - exact).mean(),
    }
    changed = int((np.sign(rough - 0.5) != np.sign(exact - 0.5)).sum())
    rounded = {name: round(float(value), 4) for name, value in figures.items()}
    counts = {"forks": len(exact), "changed_picks": changed}
    print(json.dumps({"name": "bfloat16_error", **rounded, **counts, **vars(options)}))


if __name__ == "__main__":
    main()
