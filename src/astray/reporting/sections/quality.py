"""The section on replies that were neither right nor a distractor."""

from collections.abc import Sequence

from astray.analysis.findings import Finding
from astray.observations import OUTCOMES, Outcome
from astray.reporting.caveats import caveats_in_brief
from astray.reporting.content import Section, Statement, Table
from astray.reporting.names import names_of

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
