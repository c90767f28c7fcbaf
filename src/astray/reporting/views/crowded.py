"""`crowded`, where effects are in the cued distractor's share."""

from astray.analysis.findings import Finding
from astray.experiments.crowded import CrowdedExperiment
from astray.reporting.content import Picture, Statement
from astray.reporting.sections.fork_figures import picks_picture
from astray.reporting.views.stepwise import StepwiseView


class CrowdedView(StepwiseView):
    """In `crowded`, effects are in the cued distractor's share."""

    extra_measures = ("cued_share", "cued_preference")
    picks_note = "Cued share is the cued distractor's share of distractor picks; chance is 1/9."
    opening_note = (
        "Only one of the nine wrong turns has the cue. Verdicts rest on its share, which no bar shows. "
        + StepwiseView.opening_note
    )

    def statements(self, finding: Finding) -> list[Statement]:
        words = (
            "Effects here are in the cued distractor's share among the nine distractors, where chance is 1/9. "
            "That distractor also has more premises under it than the plain ones, so it is judged against base."
        )
        return [*super().statements(finding), Statement("Crowded", words)]

    def picture(self, finding: Finding) -> Picture:
        return picks_picture(finding)

    def chance(self, finding: Finding) -> float:
        cued = finding.panel.measure != finding.panel.leaning
        return 1 / (1 + CrowdedExperiment.plain_distractors) if cued else finding.chance
