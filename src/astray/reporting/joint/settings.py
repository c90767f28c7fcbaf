"""What a joint table or figure must say of its results, beyond the names of its rows."""

from collections.abc import Iterator, Sequence

from astray.analysis.findings import Finding
from astray.reporting.caveats import caveats_in_brief
from astray.reporting.content import Picture, Section, Table, listed
from astray.reporting.names import RunNames, own_data, row_names
from astray.trials.protocols import FREE


def joint_section(
    name: str, findings: Sequence[Finding], *, pictures: Sequence[Picture] = (), tables: Sequence[Table] = ()
) -> Section:
    subtitle = ", ".join(_settings(findings))
    return Section(
        "", subtitle, [], list(pictures), list(tables), caveats=caveats_in_brief(findings), name=name
    )


def _settings(findings: Sequence[Finding]) -> Iterator[str]:
    """Yield the settings that are not the defaults and that no row's name gives, with who had them."""
    asked = [(one, _levels(one)) for one in findings if not one.graded]
    in_the_names = [*RunNames(findings).varying, "rewards"]
    for key in dict.fromkeys(key for _, levels in asked for key in levels if key not in in_the_names):
        holders = [one for one, levels in asked if key in levels]
        level = _levels(holders[0])[key]
        if all(level == _defaults(one).get(key) for one in holders):
            continue
        if len(holders) == len(findings):
            yield f"{key} {level}"
        else:
            names = row_names(findings)
            yield f"{key} {level} (only for {listed(names[id(one)] for one in holders)})"


def _levels(finding: Finding) -> dict[str, object]:
    return {"protocol": finding.protocol, **finding.factors, "data": own_data(finding)}


def _defaults(finding: Finding) -> dict[str, object]:
    return vars(finding.arm.design.Factors.of(None)) | {"protocol": FREE, "data": ""}
