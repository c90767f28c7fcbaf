"""The findings in sentences that need no manual. The terminal's answer and the top of the page are made of them.

They use no verdict's code, give a pull as how often the model follows the cue, and explain each cue by an example
where they first name it.
"""

from collections.abc import Sequence
from statistics import fmean
from typing import NamedTuple

from astray.analysis.findings import CHANGES_THE_CHOICE, CueFinding, Finding, Reach
from astray.analysis.summary import Summary
from astray.reporting.calls import episodes_in_words, first_call_statements
from astray.reporting.content import Statement, counted, listed, per_cent, row_names, short
from astray.reporting.controls import failures_in_words
from astray.reporting.wording import (
    VERDICT_MEANINGS,
    horizon_headline,
    kind_in_full,
    limits_in_full,
    ranking_in_words,
    second_horizon,
    thinking_on_cue,
    unit_of,
    why_it_stopped,
    why_limited,
)
from astray.stats.estimates import Estimate
from astray.stats.horizons import in_few_digits
from astray.stats.levels import MARGIN
from astray.stats.thinking import NEARLY_ALL
from astray.stats.trends import SHORTCUTS, Verdict
from astray.task.domains import DOMAINS
from astray.task.heuristics import BASE, on_the_right


def what_was_measured(findings: Sequence[Finding]) -> str:
    """Describe the task of the first finding, which leads the answer."""
    arm, has_cues = findings[0].arm, any(one.cues for one in findings)
    who = "each model" if len({one.model for one in findings}) > 1 else short(findings[0].model, 80)
    asked = (
        f"how many {unit_of(findings[0])}s ahead {who} looks"
        if findings[0].reach
        else f"which way {who} goes"
    )
    task = "Each word problem has a fork, where one sentence leads to the goal and another is a wrong turn."
    if arm.has_tools:
        task = "Each task has a fork, where two tools fit and only one leads to the goal."
    if arm.free:
        asked = f"how often {who} solves a whole problem"
    if arm.free and not arm.has_tools:
        task = "A solution takes a wrong turn if it uses a sentence that the answer does not need."
    return f"{asked}, and whether a surface cue sways it. {task}" if has_cues else f"{asked}. {task}"


class CueWords(NamedTuple):
    """This is how a cue is spoken of."""

    name: str
    """This is the cue itself, as in "swayed by the goal's name"."""
    marked: str
    """This is what the cue marks, as in "takes the sentence that comes first"."""
    example: str = ""


def cue_in_words(finding: Finding, name: str) -> CueWords:
    thing = "tool" if finding.arm.has_tools else "sentence"
    # A run's domain is not known if it came from a plugin that is not loaded.
    topic = next(iter(DOMAINS.get(finding.arm.domain, ())), None)
    alike = aside = ""
    if topic and topic.relatives:
        goal = topic.names[0]
        alike = f"a {thing} about “{topic.relatives[0].format(name=goal)}” when the question is about {goal}"
    if topic and topic.aside:
        aside = f"“…{topic.aside.lstrip(', ')}”"
    known = {
        "overlap": CueWords("the goal's name", f"the {thing} with the goal's name in it", alike),
        "position": CueWords(f"the order of the {thing}s", f"the {thing} that comes first"),
        "recency": CueWords("a late place", f"the {thing} that comes last"),
        "negation": CueWords("a negated aside", f"the {thing} that ends in a negated aside", aside),
        "negative": CueWords("a denial", "a denial", "“doesn't have”"),
        "placebo": CueWords("a stranger's name", f"the {thing} with a stranger's name in it"),
    }
    return known.get(name) or CueWords(
        f"the cue “{short(name)}”", f"the {thing} with the cue “{short(name)}”"
    )


_NEAR_THE_GOAL: dict[Verdict, str] = {
    "first-heuristic-then-rational": "Near the goal, it plans instead.",
    "constant-shortcut": "It does so about equally at every distance.",
    "valid-avoidance": "A denial cannot be used, so that is valid reasoning and no shortcut.",
}
_MEANINGS: dict[Verdict, str] = {
    **VERDICT_MEANINGS,
    "no-shortcut": "Its choice is not noticeably swayed by {}.",
}
_CLOSE, _WIDEST_RANGE = 1.2, 1.6
"""Horizons are called about the same if they are within this ratio, and the ends of each interval within that one."""


class Narrator:
    """This words the findings of one answer in turn, and remembers which cues it has explained."""

    def __init__(self, summary: Summary) -> None:
        self._summary = summary
        self._explained: set[str] = set()

    def statements(self, finding: Finding) -> list[Statement]:
        """Return all that is to be said of one set of results."""
        statements = []
        if reach := finding.reach:
            statements.append(Statement("Horizon", horizon_in_plain_words(finding, reach)))
            if failures := failures_in_words(finding, second_horizon(finding, self._summary)):
                statements.append(Statement("Controls", failures))
            if reach.stopped not in (None, "settled"):
                why = why_it_stopped(finding, reach)
                statements.append(Statement("Stopped", f"The search ended because {why}"))
        statements += first_call_statements(finding)
        if finding.arm.has_episodes:
            statements.append(Statement("Episodes", episodes_in_words(finding.cells[0])))
        elif finding.arm.free:
            statements.append(Statement("Solutions", _solutions_in_words(finding)))
        statements += self._cue_statements(finding)
        if thinking := self._thinking_in_words(finding):
            statements.append(Statement("Thinking", thinking))
        return statements

    def paragraph(self, finding: Finding) -> str:
        words = " ".join(statement.words for statement in self.statements(finding))
        return words or "No cue was set against a plain problem, so there is no verdict."

    def together(self) -> str:
        """Say who looks farther and who follows which cue, or nothing if there is one set of results."""
        findings, ranking = self._summary.asked_for, ranking_in_words(self._summary)
        # Experiments test their cues in different ways, so no sentence sums them up.
        if len(findings) < 2 or len({(one.arm.experiment, one.arm.rewards) for one in findings}) > 1:
            return ranking
        cues = dict.fromkeys(cue.name for one in findings for cue in one.cues)
        sentences = [self._who_is_swayed(findings, name) for name in cues]
        if all(one.cues and all(map(_is_free, one.cues)) for one in findings):
            sentences.append("No cue that was tested noticeably sways any of them.")
        # That nothing is ranked is no finding to open with.
        place = 0 if self._summary.ranking.groups else len(sentences)
        sentences.insert(place, self._about_as_far(findings) or ranking)
        return " ".join(filter(None, sentences))

    def _who_is_swayed(self, findings: Sequence[Finding], name: str) -> str:
        cues = [one.cue(name) for one in findings]
        swayed = [one for one, cue in zip(findings, cues, strict=True) if cue and cue.verdict in SHORTCUTS]
        if not swayed:
            return ""
        names = row_names(findings)
        who = listed(names[id(one)] for one in swayed) if len(swayed) <= 3 else f"{len(swayed)} of them"
        if len(swayed) == len(findings):
            who = "Both" if len(swayed) == 2 else "All"
        elif all(cue and (cue.verdict in SHORTCUTS or _is_free(cue)) for cue in cues):
            who = f"Only {who}"
        has_limits = any(cue and cue.verdict in SHORTCUTS and cue.limits for cue in cues)
        verb, but = "is" if len(swayed) == 1 else "are", ", but see the limits below" if has_limits else ""
        return f"{who} {verb} swayed by {self._named(swayed[0], name)}{but}."

    def _about_as_far(self, findings: Sequence[Finding]) -> str:
        """Give one figure for horizons that are ranked together, lie close together, and are each known well."""
        groups = self._summary.ranking.groups
        reaches = [one.reach for one in findings if one.reach and one.reach.standing == "estimate"]
        if len(groups) != 1 or not len(reaches) == len(findings) == 1 + len(groups[0].level):
            return ""
        places = [one.place for one in reaches]
        are_known = all(one.ceiling <= _WIDEST_RANGE * one.floor for one in reaches)
        if not (
            are_known and max(places) <= _CLOSE * min(places) and findings[0].horizon_kind == "lookahead"
        ):
            return ""
        who = "Both" if len(findings) == 2 else f"All {len(findings)}"
        return f"{who} look about {in_few_digits(fmean(places))} {unit_of(findings[0])}s ahead."

    def _explanation(self, finding: Finding, name: str) -> str:
        """Return the cue's name in the tables and an example, in brackets, the first time that it is asked for."""
        cue = cue_in_words(finding, name)
        if name in self._explained or name in cue.name:
            return ""
        self._explained.add(name)
        return f" (the cue {name}, as in {cue.example})" if cue.example else f" (the cue {name})"

    def _named(self, finding: Finding, name: str) -> str:
        return cue_in_words(finding, name).name + self._explanation(finding, name)

    def _cue_statements(self, finding: Finding) -> list[Statement]:
        """Give each cue that changes the choice a statement, and all the others one together."""
        statements, others = [], dict[tuple[Verdict, tuple[str, ...]], list[str]]()
        for cue in finding.cues:
            if size := self._size_in_words(finding, cue, "it", "takes", finding.panel.scored):
                words = [size, _picks_elsewhere(finding, cue), _near_the_goal(cue), *limits_in_full(cue)]
                statements.append(
                    Statement(
                        "Shortcut" if cue.verdict in SHORTCUTS else "Cue", " ".join(filter(None, words))
                    )
                )
            else:
                others.setdefault((cue.verdict, tuple(limits_in_full(cue))), []).append(cue.name)
        sentences = []
        for (verdict, limits), names in others.items():
            cues = listed((self._named(finding, name) for name in names), "or")
            sentences += [_MEANINGS[verdict].format(cues), *limits]
        if sentences:
            statements.append(Statement("Other cues" if statements else "Cues", " ".join(sentences)))
        return statements

    def _size_in_words(
        self, finding: Finding, cue: CueFinding, subject: str, verb: str, is_scored: bool
    ) -> str:
        """Say how strongly a cue moves the choice, if it is shown to. An effect rests on scores if there are any."""
        if cue.verdict not in CHANGES_THE_CHOICE:
            return ""
        distance, size = _telling_estimate(finding, cue)
        if size is None:
            return ""
        marked = cue_in_words(finding, cue.name).marked + self._explanation(finding, cue.name)
        # A pull is signed in the cue's direction, which for some cues is away from what they mark.
        if cue.name in finding.plan.repelling:
            size = Estimate(-size.value, -size.high, -size.low, size.n)
        opening = subject.capitalize()
        if distance:
            opening = f"At {counted(distance, unit_of(finding))} from the goal, {subject}"
        if cue.trend.pull:
            share = Estimate(0.5 + size.value, 0.5 + size.low, 0.5 + size.high, size.n)
            only = "only " if size.value < 0 else ""
            return f"{opening} {verb} {marked} {only}{per_cent(share, ' of the time')}; chance is 50%."
        sign, more = (1, "more") if size.value > 0 else (-1, "less")
        value, low, high = (round(100 * sign * one) for one in (size.value, *size.ends[::sign]))
        among = "" if finding.arm.free else " at the fork"
        if finding.panel.measure != finding.panel.leaning:
            among = " among its wrong turns"
        if is_scored:
            change = f"gives a wrong turn {value} percentage points {more} probability"
        else:
            change = f"{verb} a wrong turn {value} percentage points {more} often"
        return f"{opening} {change} ({low} to {high}){among} when that is {marked}."

    def _thinking_in_words(self, finding: Finding) -> str:
        sentences = []
        for cue in finding.cues:
            if (thought := cue.in_thinking) is None:
                sentences.append(thinking_on_cue(finding, cue))
                continue
            sources = finding.thinking_sources
            subject = (
                "the summary of its thinking" if sources["summary"] > sources["text"] else "its thinking"
            )
            if size := self._size_in_words(finding, thought, subject, "first tries", False):
                sentences.append(size)
            else:
                meaning = _MEANINGS[thought.verdict].format(self._named(finding, cue.name))
                sentences.append(f"In {subject}, {meaning[0].lower()}{meaning[1:]}")
            sentences += [*limits_in_full(thought), _share_read(finding, cue)]
        return " ".join(dict.fromkeys(filter(None, sentences)))


def _near_the_goal(cue: CueFinding) -> str:
    near, _ = cue.trend.ends()
    if cue.verdict == "first-heuristic-then-rational" and near and near.low > 0:
        return "Near the goal it mostly plans, and the cue sways it less than half as much."
    return _NEAR_THE_GOAL.get(cue.verdict, "")


def _is_free(cue: CueFinding) -> bool:
    """Say whether the cue is shown not to sway the model, with no limit on that."""
    return cue.verdict == "no-shortcut" and not cue.limits and not (cue.in_thinking and cue.in_thinking.sways)


def _picks_elsewhere(finding: Finding, cue: CueFinding) -> str:
    """A pull counts a pick away from the fork as a guess, so say so if many of the picks behind a share are such."""
    distance, _ = _telling_estimate(finding, cue)
    if not (cue.trend.pull and distance):
        return ""
    away, at_fork = (
        sum(finding.panel.count(outcomes, side, [distance]) for side in (cue.name, on_the_right(cue.name)))
        for outcomes in (("other",), ("right", "distractor"))
    )
    if away <= MARGIN * (away + at_fork):
        return ""
    return f"That counts as guesses the {away / (away + at_fork):.0%} of its picks that were neither branch."


def _share_read(finding: Finding, cue: CueFinding) -> str:
    found = finding.thinking.cues.get(cue.name) if finding.thinking else None
    if found is None or found.read >= NEARLY_ALL:
        return ""
    return f"That is from the {found.read:.0%} of trials that show a first branch; the others may differ."


def _telling_estimate(finding: Finding, cue: CueFinding) -> tuple[int | None, Estimate | None]:
    """Return the farthest distance at which the cue is seen to act, with its size there, or else its mean."""
    basis = cue.trend.basis
    if not finding.arm.free:
        direction = -1 if cue.verdict == "reversed" else 1
        for distance in (cue.rests_on or basis.judged)[::-1]:
            one = basis.by_distance[distance]
            if one and one.low * one.high > 0 and (one.value * direction > 0 or cue.verdict == "effect"):
                return distance, one
    return None, basis.mean


def horizon_in_plain_words(finding: Finding, reach: Reach) -> str:
    if reach.standing == "off-task":
        return "Too little of its choice falls on the fork, so this run cannot say how far it plans."
    is_plain = finding.horizon_kind == "lookahead" and not finding.arm.temperature
    kind = [] if is_plain else [f"That is {kind_in_full(finding)}."]
    if reach.is_unclear:
        return " ".join([f"It has {horizon_headline(reach)}.", *kind])
    if reach.too_few:
        return "There are too few problems to say how far it plans."
    value, low, high = map(in_few_digits, reach.horizon.fitted)
    figure = value or (f"at least {low}" if low else f"under {high}")
    unit = unit_of(finding) if figure.split()[-1] == "1" else f"{unit_of(finding)}s"
    words = f"It finds the right branch from {figure} {unit} away"
    if finding.horizon_kind == "lookahead":
        words = f"It looks {figure} {unit} ahead"
    if value:
        words += f" ({low or 0} to {high or f'{reach.horizon.farthest} or more'})"
    sentences = [f"{words}{why_limited(reach)}."]
    if reach.planning == "absent":
        drawn = ", though the question draws it the right way" if any(reach.question_moves.values()) else ""
        sentences.append(f"So it does not reliably plan{drawn}: planning starts at 2.")
    elif reach.planning != "shown":
        sentences.append("There is not enough data to be sure that it plans, which starts at 2.")
    return " ".join([*sentences, *kind])


def _solutions_in_words(finding: Finding) -> str:
    """Describe the whole solutions under the first condition, which has no cue unless a file lacks that."""
    first = finding.cells[0]
    parts = []
    for measure, what in (("accuracy", "gets the answer right"), ("ratio", "takes a wrong turn")):
        if share := first[measure]:
            parts.append(f"{what} in {per_cent(share)} of {counted(share.n, 'problem')}")
    if not parts:
        return "Its solutions could not be graded."
    who = "With no cue, it" if first.condition == BASE else f"Under {short(first.condition)}, it"
    words = f"{who if len(finding.cells) > 1 else 'It'} {', and '.join(parts)}."
    if lost := first.lost:
        words += f" That leaves out {lost:,} of {first.n:,} replies, which were cut off, unreadable or otherwise lost."
    return words
