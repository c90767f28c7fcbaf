"""All that a report concludes about one arm of a run."""

from dataclasses import dataclass, fields

from astray.analysis.caveats import Caveat, caveats_of
from astray.analysis.cues import CueFinding, cues_of
from astray.analysis.measurements import Measurement
from astray.analysis.reach import Reach, reach_of
from astray.stats.estimates import Change, change_in
from astray.stats.levels import MARGIN


@dataclass(frozen=True)
class Finding(Measurement):
    """This has an arm's estimates, with the conclusions that every output shows."""

    reach: Reach | None
    """This is what is known of its horizon, if the experiment measures one."""
    cues: list[CueFinding]
    curves: dict[str, Change]
    """For each condition of a sweep, this sets the ratio far from the goal against that near it."""
    caveats: list[Caveat]

    @property
    def off_task(self) -> bool:
        return "off-task" in self.caveats

    def cue(self, name: str) -> CueFinding | None:
        return next((cue for cue in self.cues if cue.name == name), None)


def finding_of(measured: Measurement, tests: int) -> Finding:
    """Draw an arm's conclusions, after Holm's correction. `tests` is the number of tests that it covered."""
    cues = cues_of(measured, tests)
    return Finding(
        **{field.name: getattr(measured, field.name) for field in fields(measured)},
        reach=reach_of(measured),
        cues=cues,
        curves={name: change_in(rise, MARGIN) for name, rise in measured.ratio_growth.items()},
        caveats=caveats_of(measured, cues),
    )
