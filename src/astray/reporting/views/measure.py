"""`measure`: the horizon from an adaptive search, and each cue's pull near and far."""

from astray.analysis.findings import Finding
from astray.reporting.content import Picture, listed
from astray.reporting.sections.horizon_figures import horizon_pictures
from astray.reporting.views.horizon import HorizonView
from astray.stats.horizons import AFTER_STOPPING
from astray.stats.search import LOOKS


class MeasureView(HorizonView):
    """This shows the horizon from an adaptive search, and each cue's pull near and far."""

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

    def method(self, finding: Finding) -> str:
        words = (
            f"distances were chosen adaptively, to bring the horizon's {AFTER_STOPPING:.0%} interval, which is the "
            f"one reported, within ±{finding.arm.stopping.precision:.0%}"
        )
        if finding.cues:
            words += (
                f", and each cue was judged after {listed(LOOKS, 'or')} contexts, with Pocock's bound for intervals "
                "and tests, and Bonferroni's correction over the model's cues"
            )
        return words

    def pictures(self, finding: Finding) -> list[Picture]:
        return horizon_pictures(finding)
