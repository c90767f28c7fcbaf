"""The only wording of whose horizon is farther."""

from collections.abc import Sequence

from astray.analysis.findings import Finding
from astray.analysis.ranking import RankedGroup
from astray.analysis.summary import Summary
from astray.reporting.content import listed, spoken
from astray.reporting.names import row_names
from astray.reporting.sections.horizon_words import horizon_in_a_list
from astray.stats.thinking import HorizonKind

_MOST_NAMED = 3
_VERBS: dict[HorizonKind, str] = {"lookahead": "plans", "written search": "searches"}


def farther_than(finding: Finding) -> str:
    """Return the words for a farther horizon. Only lookahead is planning, and a model that writes it out searches."""
    return f"{_VERBS[finding.horizon_kind]} farther than"


def ranking_in_words(summary: Summary) -> str:
    """Say whose horizon is farther, or nothing if there are fewer than two."""
    ranking, measured = summary.ranking, [one for one in summary.findings if one.reach]
    if len(measured) < 2:
        return ""
    names = row_names(measured)
    sentences = [_group_in_words(group, names) for group in ranking.groups]
    apart = [_described(one, names, _differs_in(settings)) for one, settings in ranking.alone]
    apart += [_described(one, names) for one in ranking.unrankable]
    if apart:
        sentences.append(f"Not ranked: {_first_few(apart)}.")
        sentences.append(
            "Only clear horizons from the same task are ranked, lookahead apart from written search."
        )
    return " ".join(sentences)


def _group_in_words(group: RankedGroup, names: dict[int, str]) -> str:
    def described(findings: Sequence[Finding]) -> str:
        return _first_few([_described(one, names) for one in findings])

    first, beats = group.first, farther_than(group.first)
    if not group.level:
        return f"{described([first])} {beats} {described(group.behind)}."
    words = f"None of {described([first, *group.level])} is shown to reach farthest"
    if bounds := [names[id(one)] for one in group.level if one.reach and one.reach.standing == "at-least"]:
        words += f", since only a lower bound is known for {_first_few(bounds)}"
    else:
        words += ", since their intervals overlap"
    if group.behind:
        words += f"; {names[id(first)]} {beats} {described(group.behind)}"
    return f"{words}."


def _differs_in(settings: Sequence[str]) -> str:
    return f"; others differ in {listed(map(spoken, settings))}" if settings else ""


def _described(finding: Finding, names: dict[int, str], more: str = "") -> str:
    return f"{names[id(finding)]} ({horizon_in_a_list(finding)}{more})"


def _first_few(words: Sequence[str]) -> str:
    if len(words) <= _MOST_NAMED + 1:
        return listed(words)
    return listed([*words[:_MOST_NAMED], f"{len(words) - _MOST_NAMED} more"])
