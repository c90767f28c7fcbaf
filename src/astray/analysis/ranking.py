"""Whose horizon is shown to be farther. Only horizons of one kind, from one task, are ranked together."""

from collections.abc import Sequence
from dataclasses import dataclass

from astray.analysis.findings import Finding
from astray.analysis.reach import Reach

_RANKED_KINDS = ("lookahead", "written search")
"""Two mixed horizons may be different mixtures, and two of unknown kind may be of different kinds."""
_NOT_OF_THE_TASK = ("max_tokens", "repeats")
"""Repeats only add trials, and a horizon that the token limit ended is a bound already."""


@dataclass(frozen=True)
class RankedGroup:
    """These are two or more horizons of the same kind, from the same task."""

    first: Finding
    """It has the farthest estimate or bound."""
    level: list[Finding]
    """These are not shown to fall short of the first."""
    behind: list[Finding]


@dataclass(frozen=True)
class Ranking:
    """This says whose horizon is shown to be farther. With a single set of results, it is empty."""

    groups: list[RankedGroup]
    alone: list[tuple[Finding, list[str]]]
    """These have no like to be ranked with. Each comes with the settings in which others differ from it."""
    unrankable: list[Finding]
    """These have no clear horizon, or one that is mixed or of unknown kind."""

    def by_prominence(self, findings: Sequence[Finding]) -> list[Finding]:
        """Return the order in which to keep findings where not all fit: each group's first, then the farthest."""
        firsts = {id(group.first) for group in self.groups}
        ordered = sorted(findings, key=lambda one: -_place(one))
        return ordered[:1] + sorted(ordered[1:], key=lambda one: id(one) not in firsts)


def ranking_of(findings: Sequence[Finding]) -> Ranking:
    measured = sorted((one for one in findings if one.reach), key=lambda one: -_place(one))
    rankable = [one for one in measured if _rankable(one)]
    alike: list[list[Finding]] = []
    for one in rankable:
        if likes := next((group for group in alike if not differing_settings(group[0], one)), None):
            likes.append(one)
        else:
            alike.append([one])
    return Ranking(
        groups=[_ranked_group(first, rest) for first, *rest in alike if rest],
        alone=[
            (one, list(dict.fromkeys(name for other in rankable for name in differing_settings(one, other))))
            for one, *rest in alike
            if not rest
        ],
        unrankable=[one for one in measured if not _rankable(one)],
    )


def reaches_farther(one: Finding, other: Finding) -> bool:
    """Say whether the two can be ranked together, and the one's interval lies wholly above the other's."""
    ours, theirs = _rankable(one), _rankable(other)
    if ours is None or theirs is None or differing_settings(one, other):
        return False
    return ours.floor > theirs.ceiling


def differing_settings(one: Finding, other: Finding) -> list[str]:
    """Return the settings that change the task and differ. `thinking` stands for the kind of horizon."""
    ours, theirs = _task(one), _task(other)
    if one.arm.experiment != other.arm.experiment:
        return ["experiment"]
    return [name for name in ours | theirs if ours.get(name) != theirs.get(name)]


def _task(finding: Finding) -> dict[str, object]:
    arm = finding.arm
    factors = {name: level for name, level in arm.factors.items() if name not in _NOT_OF_THE_TASK}
    return {
        "protocol": finding.protocol,
        **factors,
        "data": arm.data.sha256 if arm.data else None,
        "prompt": "changed-prompt" in finding.caveats,
        "generator": finding.plan.generator,
        "thinking": finding.horizon_kind,
    }


def _rankable(finding: Finding) -> Reach | None:
    """Return a finding's reach, if that can be ranked."""
    reach = finding.reach
    return reach if reach and reach.is_sound and finding.horizon_kind in _RANKED_KINDS else None


def _place(finding: Finding) -> float:
    return finding.reach.place if finding.reach and finding.reach.is_sound else -1


def _ranked_group(first: Finding, rest: Sequence[Finding]) -> RankedGroup:
    return RankedGroup(
        first,
        level=[one for one in rest if not reaches_farther(first, one)],
        behind=[one for one in rest if reaches_farther(first, one)],
    )
