"""The section on what `astray explain` found, with its tables and figures.

It is imported only for a run that has explanations.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import PowerNorm
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from astray.explaining.summary import (
    ANCESTOR,
    CUE,
    DECIDING,
    DISTRACTOR,
    GOAL,
    LATER,
    LINK,
    RANDOM,
    RIGHT,
    TWIN,
    Explanation,
    Point,
    Probe,
)
from astray.reporting import colours
from astray.reporting.advice import caveats_in_brief
from astray.reporting.content import MISSING, Picture, Section, Statement, Table, number, short
from astray.reporting.plotting import add_legend, draw_estimate, new_figure
from astray.task.heuristics import BASE

_READING = (
    "Patching and knock-outs are causal: they change the computation and measure the result. The lens and "
    "attention are descriptive: they show what is there, not what is used. Distances, cues and branches rotate "
    "over the problems, so each cell has its own n. Intervals are not corrected for their number."
)
_LENS_COLUMNS = 5


def explanation_sections(explanations: Sequence[Explanation]) -> list[Section]:
    return [
        _section(one, "explain" if len(explanations) == 1 else f"explain-{place}")
        for place, one in enumerate(explanations, 1)
    ]


def _section(explanation: Explanation, name: str) -> Section:
    finding = explanation.finding
    checked = (
        f"The run's protocol is {finding.protocol}, so it has no scores to check against. These measures are of "
        "the prompts of the protocol score."
        if explanation.error is None
        else f"The last layer's lens equals the run's scores, to within {explanation.error:.1e} nats."
    )
    facts = [f"{key} {value}" for key, value in finding.factors.items()]
    return Section(
        topic=f"Inside the model, on {finding.arm.experiment}",
        model=finding.model,
        subtitle=", ".join([f"{explanation.problems:,} problems", *facts]),
        statements=[Statement("How to read this", _READING), Statement("Check", checked)],
        pictures=[
            replace(picture, name=f"{name}-{picture.name}") for picture in explanation_pictures(explanation)
        ],
        tables=_tables(explanation.points),
        caveats=caveats_in_brief([finding]),
    )


def _tables(points: Sequence[Point]) -> list[Table]:
    def of(measure: Probe) -> list[Point]:
        return [point for point in points if point.measure == measure]

    depth = max(point.layer or 0 for point in points)
    shown = {round(depth * (part + 1) / _LENS_COLUMNS) for part in range(_LENS_COLUMNS)}
    lens, ancestors = ([one for one in each if one.layer in shown] for each in (of("lens"), of("ancestors")))
    tables = [
        _table("Logit lens", lens, _by_layer, "The margin in nats. report --json has every layer."),
        _table("Lens on the goal's ancestors", ancestors, _by_layer, "Each one's share among all subjects."),
        _table(
            "The head that attends most to each place",
            of("head"),
            lambda point: {"Layer": str(point.layer), "Head": str(point.head), "Share": _interval(point)},
            "Each head is picked on the problems that measure it, which flatters it, and the random premise's too.",
        ),
        _table("Patching", of("patching"), _by_layer, "The change in the margin, in nats."),
        _table(
            "Knock-outs",
            of("knockout"),
            lambda point: {"Change in preference": _interval(point)},
            "Above zero, cutting the place off moves the model toward the distractor.",
        ),
    ]
    return [replace(table, in_terminal=table is tables[-1]) for table in tables if table.rows]


def _by_layer(point: Point) -> dict[str, str]:
    return {f"Layer {point.layer}" if point.layer else "Any layer": _interval(point)}


def _table(title: str, points: Sequence[Point], cells: Callable[[Point], dict[str, str]], note: str) -> Table:
    rows: dict[tuple[str, ...], dict[str, str]] = {}
    for point in points:
        key = point.condition, str(point.distance), place_name(point.measure, point.place), str(point.n)
        rows.setdefault(key, {}).update(cells(point))
    columns = list(dict.fromkeys(column for row in rows.values() for column in row))
    body = [[*key, *(row.get(column, MISSING) for column in columns)] for key, row in rows.items()]
    return Table(title, ["Condition", "Distance", "Place", "n", *columns], body, note)


def _interval(point: Point) -> str:
    if point.low is None or point.high is None:
        return number(point.value)
    return f"{number(point.value)} [{number(point.low)}, {number(point.high)}]"


_NAMES = {
    f"{ANCESTOR} 0": "goal",
    GOAL: "goal's name",
    RIGHT: "right premise",
    LATER: "equal tokens after the context",
    DECIDING: "deciding position",
    TWIN: "everything (the twin)",
}
_RANDOM = {"lens": "two random premises", "patching": "random tokens"}
_COLOURS = {
    f"{ANCESTOR} 0": colours.PURPLE,
    GOAL: colours.PURPLE,
    RIGHT: colours.BLUE,
    DISTRACTOR: colours.VERMILION,
    CUE: colours.VERMILION,
    RANDOM: "#777777",
    LATER: colours.GREEN,
    DECIDING: colours.BLUE,
    TWIN: colours.BLACK,
}
_LINK_COLOURS = (colours.GREEN, colours.ORANGE, colours.SKY, colours.BLACK)

_LENS = (
    "Descriptive. The margin (log-odds of the right premise against the distractors) if the model stopped after "
    "each layer. The last layer's is the model's own. The control is the same between two random premises that "
    "are off the path: its mean is zero by symmetry, so it shows only the noise. Early layers favour the name "
    "with fewer tokens, so under overlap they lean to the right premise for that reason alone. "
    "Bands are 95% intervals over problems."
)
_ANCESTORS = (
    "Descriptive. The same lens on the way from the goal back to the fork: each subject's share of the probability "
    "of all subjects. Ancestor 1 is the goal's parent, and at distance d, ancestor d − 1 is the right pick. A model "
    "that searches backward, a hop at a time, shows them one after another. Bands are 95% intervals."
)
_ATTENTION = (
    "Descriptive. The share of the deciding position's attention that each place gets, as a mean over heads. "
    "Link k is the premise k steps after the right one, and the last link is the goal's own premise. The control "
    "is one random premise that names neither the goal nor a distractor. Several distractors count as one place. "
    "Bands are 95% intervals."
)
_HEADS = (
    "Descriptive. The same attention for each head, with the links averaged. Each strip is one distance, and each "
    "line in it one head, the first at the top. The table has intervals for the strongest heads."
)
_PATCHING = (
    "Causal. How far the margin moves when one group of tokens takes its states from a twin after a layer. In base "
    "the twin asks about a goal down the wrong branch; under a cue it is the problem without the cue. A curve that "
    "reaches the dashed line is enough, on average, for all of the difference; the curves need not add up. In base "
    "the random tokens come after the goal's name, and may have read it. Bands and bars are 95% intervals."
)
_KNOCKOUTS = (
    "Causal. The change in preference for the distractor when no token after the context can attend to a place. "
    "Above zero, the place was helping the right choice. A name that is cut off cannot be copied, so compare the "
    "cue with base's distractor, and the links with the random premise. Bars are 95% intervals."
)


def place_name(measure: Probe, place: str) -> str:
    if place == RANDOM:
        return _RANDOM.get(measure, "random premise")
    return "right against distractor" if measure == "lens" else _NAMES.get(place, place)


def explanation_pictures(explanation: Explanation) -> list[Picture]:
    """Return the figures, each with a row for each condition and a column for each distance."""
    grids: list[tuple[Probe, str, str, str]] = [
        ("lens", _LENS, "Logit lens", "Margin toward the right premise (nats)"),
        ("ancestors", _ANCESTORS, "Lens on the goal's ancestors", "Share among all subjects"),
        ("attention", _ATTENTION, "Attention from the deciding position", "Share of attention"),
        ("patching", _PATCHING, "Patching from a twin", "Change in the margin (nats)"),
        ("knockout", _KNOCKOUTS, "Attention knock-outs", "Change in preference for the distractor"),
    ]
    pictures = [
        Picture(measure, caption, partial(_grid_figure, explanation, measure, title, label))
        for measure, caption, title, label in grids
        if any(point.measure == measure for point in explanation.points)
    ]
    pictures.insert(
        [one.name for one in pictures].index("attention") + 1,
        Picture("heads", _HEADS, partial(_heads_figure, explanation)),
    )
    return pictures


def _grid_figure(explanation: Explanation, measure: Probe, title: str, label: str) -> Figure:
    points = [point for point in explanation.points if point.measure == measure]
    conditions = list(dict.fromkeys(point.condition for point in points))
    distances = sorted({point.distance for point in points}, reverse=True)
    is_knockout = measure == "knockout"
    figure = _titled(explanation, title, 1.3 + (2.6 if is_knockout else 2) * len(conditions))
    figure.supylabel(label, fontsize=10)
    panels = figure.subplots(len(conditions), len(distances), sharey=is_knockout or "row", squeeze=False)
    draw: Callable[[Axes, Sequence[Point]], None] = _draw_knockouts if is_knockout else _draw_layers
    for row, condition in zip(panels, conditions, strict=True):
        row_label = short(condition, 20)
        if measure == "patching":
            row_label += "\ntwin: other goal" if condition == BASE else "\ntwin: no cue"
        row[0].set_ylabel(row_label, fontweight="bold")
        for axes, distance in zip(row, distances, strict=True):
            own = [point for point in points if (point.condition, point.distance) == (condition, distance)]
            axes.set_title(f"distance {distance}, n = {own[0].n if own else 0}", fontsize=9)
            axes.axhline(0, color=colours.GUIDE, linestyle=":", linewidth=1, zorder=0)
            axes.tick_params(labelsize=8)
            if own:
                draw(axes, own)
            else:
                axes.set_xticks([])
    if not is_knockout:
        for axes in panels[-1]:
            axes.set_xlabel("Layer", fontsize=9)
        labels = {label for axes in figure.axes for label in axes.get_legend_handles_labels()[1]}
        columns = len(labels) if len(labels) < 6 else min(6, (len(labels) + 1) // 2)
        add_legend(figure, *figure.axes, columns=columns)
    return figure


def _titled(explanation: Explanation, title: str, height: float) -> Figure:
    figure = new_figure(10, height)
    figure.suptitle(f"{title}: {short(explanation.finding.model)}", parse_math=False, fontsize=11)
    return figure


def _colour(place: str) -> str:
    return _COLOURS.get(place) or _LINK_COLOURS[(int(place.split()[-1]) - 1) % len(_LINK_COLOURS)]


def _draw_layers(axes: Axes, points: Sequence[Point]) -> None:
    for place in dict.fromkeys(point.place for point in points):
        own = [point for point in points if point.place == place]
        colour, label = _colour(place), place_name(own[0].measure, place)
        layers, values, lows, highs = np.array(
            [(p.layer, p.value, p.low, p.high) for p in own], dtype=float
        ).T
        if place == TWIN:
            axes.axhline(values[0], color=colour, linestyle="--", linewidth=1, label=label)
            if own[0].n > 1:
                axes.axhspan(lows[0], highs[0], color=colour, alpha=0.06, linewidth=0)
        elif own[0].measure == "patching":
            axes.plot(layers, values, color=colour, marker="o", markersize=3, linewidth=1.3, label=label)
            axes.vlines(layers + 0.15 * (len(axes.get_lines()) - 4), lows, highs, color=colour, alpha=0.5)
        else:
            axes.plot(layers, values, color=colour, linewidth=1.2, label=label)
            axes.fill_between(layers, lows, highs, color=colour, alpha=0.15, linewidth=0)
    axes.xaxis.set_major_locator(MaxNLocator(5, integer=True))


def _draw_knockouts(axes: Axes, points: Sequence[Point]) -> None:
    first = {GOAL: 0, RIGHT: 1, DISTRACTOR: 2, CUE: 2}
    points = sorted(points, key=lambda point: first.get(point.place, 3))
    places = range(len(points))
    for place, point in zip(places, points, strict=True):
        ends = (
            (point.value, point.value) if point.low is None or point.high is None else (point.low, point.high)
        )
        draw_estimate(axes, place, point.value, ends, _colour(point.place), markersize=4.7)
    axes.set_xticks(places, [place_name(one.measure, one.place) for one in points], rotation=45, ha="right")
    axes.set_xlim(-0.6, len(points) - 0.4)


def _heads_figure(explanation: Explanation) -> Figure:
    heads = explanation.heads
    conditions = list(dict.fromkeys(condition for condition, _, _ in heads))
    distances = sorted({distance for _, distance, _ in heads}, reverse=True)
    layers, count = next(iter(heads.values())).shape
    places = (GOAL, RIGHT, DISTRACTOR, LINK, RANDOM)

    def strip(condition: str, distance: int, place: str) -> np.ndarray:
        found = [
            one.T
            for key, one in heads.items()
            if key[:2] == (condition, distance) and key[2].startswith(place)
        ]
        return np.mean(found, axis=0) if found else np.full((count, layers), np.nan)

    images = [
        [np.vstack([strip(name, at, place) for at in distances]) for place in places] for name in conditions
    ]
    scale = PowerNorm(0.5, 0, float(np.nanmax(images)))
    figure = _titled(explanation, "Attention of each head", 1 + 2.2 * len(conditions))
    figure.supxlabel("Layer", fontsize=10)
    panels = figure.subplots(len(conditions), len(places), sharex=True, sharey=True, squeeze=False)
    for row, condition, row_images in zip(panels, conditions, images, strict=True):
        row[0].set_ylabel(short(condition, 20), fontweight="bold")
        for axes, place, image in zip(row, places, row_images, strict=True):
            extent = (0.5, layers + 0.5, len(distances), 0)
            drawn = axes.imshow(
                image, cmap="Blues", norm=scale, aspect="auto", extent=extent, interpolation="none"
            )
            axes.hlines(range(1, len(distances)), *extent[:2], color=colours.GREY, linewidth=0.6)
            axes.set_yticks(np.arange(len(distances)) + 0.5, [f"distance {at}" for at in distances])
            axes.set_title(
                "a link ahead (mean)" if place == LINK else place_name("attention", place), fontsize=9
            )
            axes.xaxis.set_major_locator(MaxNLocator(4, integer=True))
            axes.tick_params(labelsize=8)
    figure.colorbar(drawn, ax=panels, label="Share of the head's attention", shrink=0.8, aspect=30)
    return figure
