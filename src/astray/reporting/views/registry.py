"""Which view shows which experiment."""

from astray.analysis.findings import Finding
from astray.reporting.views.base import ForkView, SolutionView, View
from astray.reporting.views.crowded import CrowdedView
from astray.reporting.views.horizon import HorizonView
from astray.reporting.views.measure import MeasureView
from astray.reporting.views.shots import ShotsView
from astray.reporting.views.stepwise import StepwiseView

VIEWS: dict[str, View] = {
    "horizon": HorizonView(),
    "measure": MeasureView(),
    "stepwise": StepwiseView(),
    "crowded": CrowdedView(),
    "shots": ShotsView(),
}


def view_of(finding: Finding) -> View:
    """Return the view of a finding's experiment, or a neutral one if it has none of its own."""
    if finding.arm.experiment in VIEWS:
        return VIEWS[finding.arm.experiment]
    return SolutionView() if finding.arm.free else ForkView()
