"""`measure`: the horizon from an adaptive search, and each cue's pull near and far."""

from astray.analysis.findings import Finding
from astray.reporting.content import Picture
from astray.reporting.sections import horizon_figures
from astray.reporting.views.horizon import HorizonView


class MeasureView(HorizonView):
    name = "measure"
    picks_note = (
        "The search asks each context on two branches. The base rows include the contexts of the cue tests."
    )

    def limit(self, finding: Finding) -> str:
        if not finding.cues:
            return ""
        return (
            "Each cue was tested until its verdict was settled. Its intervals allow for that, but an estimate "
            "from an early stop tends to be too large."
        )

    def pictures(self, finding: Finding) -> list[Picture]:
        return horizon_figures.pictures(finding)
