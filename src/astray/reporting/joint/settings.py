"""What a joint table or figure must say of its results, beyond the names of its rows."""

from collections.abc import Sequence

from astray.analysis.findings import Finding
from astray.reporting.caveats import caveats_of
from astray.reporting.content import Picture, Section, Table
from astray.reporting.names import own_data
from astray.trials.protocols import FREE


def joint_section(
    name: str, findings: Sequence[Finding], *, pictures: Sequence[Picture] = (), tables: Sequence[Table] = ()
) -> Section:
    """Its subtitle has the settings that are not the defaults, and that no row's name gives since none differs."""
    levels: dict[str, set[object]] = {}
    for finding in findings:
        usual = vars(finding.arm.design.Factors.of(None)) | {"protocol": FREE, "data": ""}
        settings = {"protocol": finding.protocol, **finding.factors, "data": own_data(finding)}
        for key, level in settings.items():
            levels.setdefault(key, set()).add(None if level == usual.get(key) or finding.graded else level)
    shared = [f"{key} {level}" for key, (level, *more) in levels.items() if not more and level is not None]
    subtitle = ", ".join(one for one in shared if not one.startswith("rewards"))
    return Section("", subtitle, [], list(pictures), list(tables), caveats=caveats_of(findings), name=name)
