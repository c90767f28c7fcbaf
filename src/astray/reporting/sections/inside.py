"""The report's section on what `astray explain` found."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from astray.mechanisms.summary import Explanation, Point, Probe
from astray.reporting.caveats import caveats_in_brief
from astray.reporting.content import MISSING, Section, Statement, Table, number
from astray.reporting.sections.inside_figures import explanation_pictures, place_name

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
