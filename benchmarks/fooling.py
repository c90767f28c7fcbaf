"""How often does astray give the right answer for each simulated reasoner that is built to fool it?

The reasoners and their right answers are in `tests/fooling_reasoners.py`. Prints JSON Lines.
"""

import json
import sys
from collections import Counter
from pathlib import Path
from statistics import median

from seeds import parser_for, rows_of

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from fooling_reasoners import BY_NAME


def one_run(job: tuple[int, str]) -> dict:
    seed, name = job
    answer = BY_NAME[name].answer(seed)
    return {
        "right": bool(BY_NAME[name].is_right(answer)),
        "requests": sum(cell["n"] for cell in answer.report["cells"]),
        "horizon": {key: answer.horizon[key] for key in ("fitted", "limited_by", "measures")},
        "verdicts": [trend["verdict"] for trend in answer.report["trends"]],
    }


def main() -> None:
    parser = parser_for(__doc__, "runs/fooling.jsonl")
    parser.add_argument("--reasoners", default=",".join(BY_NAME))
    arguments = parser.parse_args()
    names = arguments.reasoners.split(",")
    seeds = range(arguments.first_seed, arguments.first_seed + arguments.seeds)
    rows = rows_of(one_run, [(seed, name) for seed in seeds for name in names], arguments)
    for name in names:
        own = [row for row in rows if row["job"][1] == name]
        line = {
            "reasoner": name,
            "seeds": len(own),
            "right": sum(row["right"] for row in own),
            "median_requests": median(row["requests"] for row in own),
            "verdicts": Counter(verdict for row in own for verdict in row["verdicts"]),
        }
        print(json.dumps(line))


if __name__ == "__main__":
    main()
