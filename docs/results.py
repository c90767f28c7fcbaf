"""Rebuild the manual's tables of results from the summaries in docs/results, which `astray report --json` wrote.

A table follows a line such as `<!-- from one.json other.json -->`, and has a row for each horizon in those files.
"""

import json
import re
from pathlib import Path

DOCS = Path(__file__).parent
TABLE = re.compile(r"^(<!-- from (.*) -->\n\n)(?:\|.*\n)*", re.MULTILINE)


def horizon_cell(horizon):
    value, low, high = (one and f"{round(one, 1):g}" for one in horizon["fitted"].values())
    words = f"{value} [{low or 0}, {high}]" if value else f"at least {low}" if low else f"under {high}"
    if horizon["off_task"]:
        words = "off task"
    elif not horizon["clear"]:
        words += f", unclear ({horizon['limited_by'] or 'no fit'})"
    return words if horizon["complete"] else f"{words}, unfinished"


def cue_cell(trend):
    if trend is None:
        return "–"
    verdict = ", ".join(f"`{code}`" for code in (trend["verdict"], *trend["limits"]))
    if not (pull := trend["pull_far"]):
        return verdict
    value, low, high = (round(pull[end], 2) + 0.0 for end in ("value", "low", "high"))
    return f"{value:+.2f} [{low:.2f}, {high:.2f}], {verdict}".replace("-0.", "−0.")


def table_of(files):
    summaries = [json.loads((DOCS / "results" / file).read_text()) for file in files]
    cues = list(dict.fromkeys(trend["condition"] for summary in summaries for trend in summary["trends"]))
    rows = [["Model", "Horizon", *(f"Far pull of `{cue}`" for cue in cues)], ["---"] * (2 + len(cues))]
    for summary in summaries:
        for horizon in summary["horizons"]:
            factors = horizon["factors"]
            own = {
                trend["condition"]: trend
                for trend in summary["trends"]
                if (trend["model"], trend["factors"]) == (horizon["model"], factors)
            }
            name = horizon["model"].rpartition("/")[2]
            if factors["domain"] != "apples":
                name += f", {factors['domain']}"
            if factors["question"] != "step":
                name += ", asked directly"
            rows.append([name, horizon_cell(horizon), *(cue_cell(own.get(cue)) for cue in cues)])
    return "".join(f"| {' | '.join(row)} |\n" for row in rows)


def with_tables(page):
    return TABLE.sub(lambda found: found[1] + table_of(found[2].split()), page)


if __name__ == "__main__":
    for path in (DOCS.parent / "README.md", *DOCS.glob("*.md")):
        path.write_text(with_tables(path.read_text()))
