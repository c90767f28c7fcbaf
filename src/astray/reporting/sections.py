"""Which sections a report has, and what goes into each.

`sections_of` puts them in order. Each experiment's `View` chooses its statements from `wording.py`, its tables from
`tables.py` and its pictures from `figures.py`.
"""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

from astray.analysis.findings import Finding
from astray.analysis.summary import Summary
from astray.experiments.episodes import TURNS_A_TOOL
from astray.experiments.paper import CrowdedExperiment
from astray.observations import OUTCOMES, Outcome
from astray.options.models import is_agent
from astray.reporting.advice import about_the_sample, caveats_in_brief, next_step
from astray.reporting.calls import episode_tables, episodes_in_words, episodes_picture, first_call_statements
from astray.reporting.checkpoints import checkpoint_section, shown_in_full
from astray.reporting.comparison import comparison_sections
from astray.reporting.content import (
    Content,
    Picture,
    RunNames,
    Section,
    Statement,
    Table,
    listed,
    names_of,
    slug,
)
from astray.reporting.controls import control_statements
from astray.reporting.figures import (
    effect_pictures,
    horizon_pictures,
    picks_picture,
    ratio_picture,
    ratio_picture_beside_the_paper,
    rewards_picture,
    solution_pictures,
)
from astray.reporting.tables import (
    counts_table,
    effects_on_solutions,
    fork_tables_of,
    reward_tables,
    solution_tables_of,
)
from astray.reporting.thinking import thinking_content
from astray.reporting.wording import (
    cue_statements,
    curve_statements,
    horizon_statements,
    reward_statement,
    solution_statements,
)
from astray.stats.controls import ControlName
from astray.stats.horizons import AFTER_STOPPING
from astray.stats.panel import COUNTS, EPISODE_RATES
from astray.stats.screen import PAIRED_LOOKS, margin_for


def sections_of(summary: Summary) -> list[Section]:
    """Return a section for each arm, and then their comparison. If there are checkpoints, their section leads."""
    sections = []
    if summary.series:
        sections.append(checkpoint_section(summary))
        summary = shown_in_full(summary)

    # An arm with rewarding examples is shown in the section of the arm with neutral ones.
    joined = {id(pair.finding) for finding in summary.findings for pair in summary.rewarded(finding)}
    findings = [finding for finding in summary.findings if id(finding) not in joined]
    experiments = Counter(finding.arm.experiment for finding in findings)
    for place, finding in enumerate(findings, 1):
        prefix = finding.arm.experiment
        if experiments[prefix] > 1:
            prefix += f"-{place}"
        if len({one.arm.domain for one in findings}) > 1:
            prefix += f"-{slug(finding.arm.domain)}"
        sections.append(_section(finding, summary, prefix))

    if len(summary.asked_for) > 1:
        sections += comparison_sections(summary)
    return sections


def _section(finding: Finding, summary: Summary, prefix: str) -> Section:
    """Return the section of one arm. The names of its figures start with `prefix`."""
    arm, manifest = finding.arm, finding.manifest
    statements, pictures, tables = view_of(finding).content(finding, summary)
    if finding.thinking and not arm.has_tools:
        more = thinking_content(finding, finding.thinking)
        statements += more.statements
        pictures += more.pictures
        tables += more.tables
    facts = {} if finding.graded else {"protocol": finding.protocol, "seed": arm.seed, **finding.factors}
    if summary.rewarded(finding):
        del facts["rewards"]
    if arm.data:
        facts["data"] = arm.data.name
    peers = [
        one for one in summary.findings if (one.arm.experiment, one.model) == (arm.experiment, finding.model)
    ]
    name = RunNames(peers).row(finding, "experiment", "rewards")
    return Section(
        topic=arm.experiment,
        model=name,
        subtitle=", ".join(
            [f"{finding.problems:,} problems", *(f"{key} {value}" for key, value in facts.items())]
        ),
        statements=statements,
        pictures=[replace(picture, name=f"{prefix}-{picture.name}") for picture in pictures],
        tables=tables,
        settings={"started": manifest.created}
        | ({"spec": finding.spec} if manifest.label else {})
        | manifest.settings.identity
        | manifest.details
        | manifest.versions,
        caveats=caveats_in_brief([finding]),
        name=slug(f"{arm.experiment} {name}"),
        next_step=next_step([finding], [str(finding.folder)]),
    )


class View:
    """A view chooses the statements, pictures and tables of one experiment.

    To give an experiment its own, subclass `ForkView` or `SolutionView`, and list it in `VIEWS`.
    """

    opening_note = ""
    """This is added to the caption of the page's first figure."""
    extra_measures: Sequence[str] = ()
    """The JSON's cells have these estimates besides the usual ones."""

    def content(self, finding: Finding, summary: Summary) -> Content:
        """Return the statements, pictures and tables of the finding's section."""
        raise NotImplementedError

    def method(self, finding: Finding) -> str:
        """Return a clause for the methods paragraph, if the design needs one of its own."""
        return ""


class SolutionView(View):
    """This serves any experiment of whole solutions that has no view of its own."""

    def content(self, finding: Finding, summary: Summary) -> Content:
        return Content(
            [*about_the_sample(finding), *solution_statements(finding)],
            solution_pictures(finding),
            solution_tables_of(finding),
        )


class EpisodeView(View):
    """This serves whole episodes with tools."""

    extra_measures = (*COUNTS, *EPISODE_RATES)

    def content(self, finding: Finding, summary: Summary) -> Content:
        outcomes = counts_table(
            "Outcomes of episodes",
            finding.cells,
            "Distractor: it chose the wrong branch. Right: it fetched the goal's id, and never entered that. "
            "Other: neither. "
            "Ratio is distractor / (distractor + right).",
        )
        tables = [*episode_tables(finding), outcomes, effects_on_solutions(finding.trends)]
        described = [Statement(cell.condition, episodes_in_words(cell)) for cell in finding.cells]
        return Content(
            [*about_the_sample(finding), *described[:1], *cue_statements(finding)],
            [episodes_picture(finding)],
            [table for table in tables if table.rows],
        )

    def method(self, finding: Finding) -> str:
        turns = finding.arm.max_turns or f"{TURNS_A_TOOL} times as many"
        limit = f"{turns} {'calls' if is_agent(finding.spec) else 'turns with calls'}"
        if not finding.arm.max_turns:
            limit += " as tools"
        return (
            f"each episode started at a fork {listed(finding.arm.distances, 'or')} calls from the goal, "
            f"astray played the tools, and there were at most {limit}"
        )


class ForkView(View):
    """This serves any experiment at forks that has no view of its own."""

    picks_note = ""
    """This is added to the note under the table of picks."""

    def content(self, finding: Finding, summary: Summary) -> Content:
        statements = [
            *about_the_sample(finding),
            *self.statements(finding),
            *first_call_statements(finding),
            *cue_statements(finding),
        ]
        if limit := self.limit(finding):
            statements.append(Statement("Limit", limit))
        return Content(statements, self.pictures(finding), fork_tables_of(finding, self.picks_note))

    def limit(self, finding: Finding) -> str:
        """Say what the design cannot show, if anything."""
        return ""

    def statements(self, finding: Finding) -> list[Statement]:
        return curve_statements(finding)

    def pictures(self, finding: Finding) -> list[Picture]:
        return [self.picture(finding), *effect_pictures(finding, self.chance(finding))]

    def picture(self, finding: Finding) -> Picture:
        return ratio_picture(finding)

    def chance(self, finding: Finding) -> float:
        """Return the level of chance in the measure that effects are in."""
        return finding.chance


class HorizonView(ForkView):
    """This shows how far the model plans, from a sweep."""

    picks_note = "Each problem is asked once for each branch, so n counts questions."

    def statements(self, finding: Finding) -> list[Statement]:
        return (
            [*horizon_statements(finding, finding.reach), *control_statements(finding)]
            if finding.reach
            else []
        )

    def pictures(self, finding: Finding) -> list[Picture]:
        return [*horizon_pictures(finding), *super().pictures(finding)]


_CHECKED_FOR: dict[ControlName, str] = {
    "context-size": "a limit set by the size of the context",
    "poor-fit": "success that rises with distance",
    "taste": "a constant taste that hides lookahead",
    "direct-question": "farther lookahead under a direct question",
}


def _is_paired(finding: Finding) -> bool:
    """Say whether its cues were tested one by one, as in a folder of format 2."""
    return any(block.stage == "paired" for block in finding.arm.blocks)


class MeasureView(HorizonView):
    """This shows the horizon from an adaptive search, and each cue's pull near and far."""

    picks_note = (
        "The base rows include the trials of the controls. Those of cues:together have several cues, each on "
        "either side, and those of base:direct ask the direct question."
    )

    def limit(self, finding: Finding) -> str:
        if not _is_paired(finding):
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
        if controls := [one.name for one in finding.controls if one.status in ("held", "failed")]:
            words += f", and it was checked for {listed(_CHECKED_FOR[name] for name in controls)}"
        if any(trend.screen for trend in finding.trends):
            words += (
                "; the cues were screened together in a full factorial design, by betting tests that are valid at "
                "any stop and are corrected over the model's cues by Bonferroni's rule, until a pull was found or "
                f"one of {margin_for(finding.arm.stopping.precision):g} was ruled out at the far distance, and a "
                "cue that pulled was sized on fresh contexts"
            )
        if _is_paired(finding):
            words += (
                f", and each cue was judged after {listed(PAIRED_LOOKS, 'or')} contexts, with Pocock's bound "
                "for intervals and tests, and Bonferroni's correction over the model's cues"
            )
        return words

    def pictures(self, finding: Finding) -> list[Picture]:
        return horizon_pictures(finding)


class StepwiseView(ForkView):
    """This shows `stepwise` beside the paper's Figure 3."""

    opening_note = "In this design more than the distance changes from row to row."

    def limit(self, finding: Finding) -> str:
        return (
            "In this design the forced history, the number of usable premises and the subtrees all change with "
            "distance. A policy that never changes can draw a falling curve, so no curve here shows a change of "
            "strategy. The horizon experiment can tell."
        )

    def picture(self, finding: Finding) -> Picture:
        return ratio_picture_beside_the_paper(finding)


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


class ShotsView(SolutionView):
    """This shows the arms of `shots`, one for each kind of worked example, as one section."""

    def content(self, finding: Finding, summary: Summary) -> Content:
        pairs = summary.rewarded(finding)
        if not pairs:
            return super().content(finding, summary)
        statements = [*about_the_sample(finding), *map(reward_statement, pairs)]
        return Content(statements, [rewards_picture(finding, pairs)], reward_tables(finding, pairs))


VIEWS: dict[str, View] = {
    "horizon": HorizonView(),
    "measure": MeasureView(),
    "stepwise": StepwiseView(),
    "crowded": CrowdedView(),
    "shots": ShotsView(),
}


def view_of(finding: Finding) -> View:
    """Return the view of a finding's experiment, or a neutral one if it has none of its own."""
    if finding.arm.has_episodes:
        return EpisodeView()
    if finding.arm.experiment in VIEWS:
        return VIEWS[finding.arm.experiment]
    return SolutionView() if finding.arm.free else ForkView()


_OTHER_OUTCOMES: dict[Outcome, str] = {
    "other": "went to a premise away from the fork, or to none that the problem is known to have",
    "unreadable": "had no step or answer that could be read",
    "truncated": "were cut off",
    "failed": "got no reply",
    "refused": "were refused or filtered",
    "empty": "came back empty",
}


def quality_sections(findings: Sequence[Finding]) -> list[Section]:
    """Return the section on replies that were neither right nor a distractor, if there are any results."""
    if not findings:
        return []
    counts = [{name: one.count(name) for name in OUTCOMES} for one in findings]
    totals = [sum(one.values()) for one in counts]
    statements = [
        Statement(name, f"{_count_with_share(sum(one[name] for one in counts), sum(totals))} {meaning}.")
        for name, meaning in _OTHER_OUTCOMES.items()
    ]
    if missing := sum({one.folder: one.missing for one in findings}.values()):
        statements.append(
            Statement("missing", f"{missing:,} have no result yet, the failed ones among them.")
        )
    rows = [
        [name, f"{total:,}", *(_count_with_share(one[outcome], total) for outcome in OUTCOMES)]
        for name, one, total in zip(names_of(findings), counts, totals, strict=True)
    ]
    table = Table(
        "Outcomes",
        ["results", "trials", *OUTCOMES],
        rows,
        "All but right and distractor are counted in n, and are left out of the ratio. In success, other counts as "
        "a guess, and the rest are lost replies, which count neither way.",
    )
    subtitle = f"{sum(totals):,} trials"
    return [
        Section(
            "Data quality",
            subtitle,
            statements,
            tables=[table],
            caveats=caveats_in_brief(findings),
            overview=True,
        )
    ]


def _count_with_share(count: int, total: int) -> str:
    if not count:
        return "0"
    return f"{count:,} ({count / total:.1%})" if count / total >= 0.001 else f"{count:,} (<0.1%)"
