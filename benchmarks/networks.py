"""Where a small network's horizon and shortcut come from: its depth, and how reliable the cue was in training.

Trains each network from three seeds, measures it, prints a JSON line for it, and draws the figures of
docs/training.md and the README. Everything is kept under --work, so the same command resumes.

Far from the goal, a control may avoid the cued premise a little. Its training neither rewards nor punishes that,
and the pull drifts from one checkpoint to the next, so it looks like a taste that the data leaves free.
"""

import argparse
import json
from pathlib import Path
from typing import Any, NamedTuple

import astray
from astray.reporting import colours
from astray.reporting.plotting import new_figure

FIGURES = Path(__file__).parents[1] / "docs" / "figures"
SEEDS = (0, 1, 2)
FAR, CONTEXTS = 10, 200
"""Every network's pull is also measured at this one distance, at a fixed size."""

Entry = dict[str, Any]


class Dials(NamedTuple):
    layers: int = 4
    reliability: float = 0.9
    helper: int = 1
    seed: int = 0

    @property
    def name(self) -> str:
        return "-".join(f"{dial}{value}" for dial, value in self._asdict().items())


VARIANTS = ({}, {"reliability": 0.5}, {"layers": 3}, {"layers": 5}, {"reliability": 0.7})


def measured(dials: Dials, work: Path) -> Entry:
    """Each training seed is measured on problems of its own."""
    astray.train("new", network := work / "networks" / dials.name, **dials._asdict())
    shared = {"model": f"hf:{network}", "conditions": "overlap", "seed": dials.seed, "progress": False}
    report = astray.measure(out=work / "measure" / dials.name, **shared)
    far = {"distances": [FAR], "cue_on": "wrong,right", "history": 0, "shots": "none", "n": CONTEXTS}
    [fixed] = astray.run("horizon", out=work / "far" / dials.name, **far, **shared).trends
    [horizon], [trend] = report.horizons, report.trends
    return dials._asdict() | {
        "horizon": _rounded(horizon["fitted"]),
        "verdict": trend["verdict"],
        **{name: _rounded(trend[name]) for name in ("pull_near", "pull_far")},
        f"pull_at_{FAR}": _rounded(fixed["pull"]),
    }


def _rounded(estimate: Entry) -> list[float | None]:
    return [estimate[key] and round(estimate[key], 3) for key in ("value", "low", "high")]


def draw_origin(rows: list[Entry]) -> None:
    figure = new_figure(8, 3.2)
    panels = (
        ("layers", "horizon", "Layers", "Horizon (steps)"),
        (
            "reliability",
            f"pull_at_{FAR}",
            "How often the cue was right in training",
            f"Pull at distance {FAR}",
        ),
    )
    for axes, (dial, measure, across, up) in zip(figure.subplots(1, 2), panels, strict=True):
        others = {name: usual for name, usual in Dials()._asdict().items() if name not in (dial, "seed")}
        own = [row for row in rows if others.items() <= row.items()]
        levels = sorted({row[dial] for row in own})
        for seed, colour, marker in zip(
            SEEDS, (colours.BLUE, colours.ORANGE, colours.GREEN), "os^", strict=True
        ):
            points = sorted((levels.index(row[dial]), *row[measure]) for row in own if row["seed"] == seed)
            places, values, lows, highs = zip(*points, strict=True)
            places = [place + 0.06 * (seed - 1) for place in places]
            axes.plot(places, values, color=colour, marker=marker, linewidth=1, label=f"training seed {seed}")
            axes.vlines(places, lows, highs, color=colour, alpha=0.55)
        axes.axhline(0, color=colours.GUIDE, linestyle=":", linewidth=1)
        axes.set_xticks(range(len(levels)), levels)
        axes.set(xlabel=across, ylabel=up)
        axes.spines[["top", "right"]].set_visible(False)
    figure.legend(*axes.get_legend_handles_labels(), loc="outside lower center", ncols=3, frameon=False)
    figure.savefig(FIGURES / "origin.png", dpi=130)


def draw_shipped(work: Path) -> None:
    figure = new_figure(8, 3.5)
    sweep = {"max_distance": FAR, "cue_on": "wrong,right", "history": 0, "shots": "none", "n": 100}
    titles = {"planner": "right 90% of the time", "control": "right 50% of the time"}
    curves = {
        "overlap": ("cue on the distractor", colours.VERMILION, "s"),
        "base": ("no cue", colours.GREY, "o"),
        "overlap:right": ("cue on the right premise", colours.BLUE, "^"),
    }
    for axes, (name, title) in zip(figure.subplots(1, 2, sharey=True), titles.items(), strict=True):
        report = astray.run("horizon", model=f"ref:{name}", conditions="overlap", out=work / name, **sweep)
        for condition, (label, colour, marker) in curves.items():
            cells = [one for one in report.cells if one["condition"] == condition and one["distance"] > 1]
            distances = [one["distance"] for one in cells]
            values, lows, highs = (
                [1 - one["success"][key] for one in cells] for key in ("value", "low", "high")
            )
            axes.plot(distances, values, color=colour, marker=marker, markersize=4, label=label)
            axes.fill_between(distances, lows, highs, color=colour, alpha=0.13, linewidth=0)
        axes.axhline(0.5, color=colours.GUIDE, linestyle=":", linewidth=1)
        axes.set_title(f"ref:{name}: in training, the cue was\n{title}", fontsize=10)
        axes.set(xlabel="Distance to the goal (steps left)", xlim=(FAR + 0.3, 1.7), ylim=(0, 1))
        axes.spines[["top", "right"]].set_visible(False)
    figure.axes[0].set_ylabel("Share of wrong turns")
    figure.suptitle("Two small trained demonstrations, which search and do no arithmetic", fontsize=11)
    figure.legend(*axes.get_legend_handles_labels(), loc="outside lower center", ncols=3, frameon=False)
    figure.savefig(FIGURES / "networks.png", dpi=130)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--work", type=Path, default=Path("runs/origin"))
    work, rows = parser.parse_args().work, []
    for variant in VARIANTS:
        for seed in SEEDS:
            rows.append(measured(Dials(**variant, seed=seed), work))
            print(json.dumps(rows[-1]), flush=True)
    print(json.dumps(measured(Dials(helper=0), work)))
    draw_origin(rows)
    draw_shipped(work)


if __name__ == "__main__":
    main()
