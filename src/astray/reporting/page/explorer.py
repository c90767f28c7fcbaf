"""The data that `explorer.js` shows, within a limit on its size."""

import json
from collections.abc import Sequence
from typing import NamedTuple

from astray.analysis.findings import Finding
from astray.observations import OUTCOMES
from astray.reporting.names import row_names
from astray.reporting.page.sample import SEED, Sample
from astray.runs.cases import abridged

MOST_BYTES = 2_500_000
_LONGEST_PREAMBLE = 20_000


class Explorer(NamedTuple):
    data: str
    """This is JSON that is safe inside a script element."""
    notes: list[str]


def explorer_of(findings: Sequence[Finding], sample: Sample) -> Explorer:
    """Return the data that `explorer.js` shows, with as many of the sample's cases as there is room for."""
    names = row_names(findings)
    preambles: dict[str, int] = {}
    cases, room = [], MOST_BYTES
    for place, case in sample.cases:
        preamble = abridged(case.preamble, _LONGEST_PREAMBLE)
        fields = case._asdict() | {
            "results": names[id(findings[place])],
            "place": place,
            "preamble": preambles.get(preamble, len(preambles)),
            "facts": [(name, str(value)) for name, value in case.facts if value is not None],
        }
        written = _json(fields)
        size = len(written) + 1 + (0 if preamble in preambles else len(_json(preamble)) + 1)
        if size <= room:
            room -= size
            preambles.setdefault(preamble, len(preambles))
            cases.append(written)
    data = (
        f'{{"outcomes":{_json(OUTCOMES)},"preambles":{_json(list(preambles))},"cases":[{",".join(cases)}]}}'
    )
    trials = sum(finding.trials for finding in findings)
    notes = [_sample_note(len(cases), trials), *sample.faults[:3]]
    if any("changed-prompt" in one.caveats for one in findings):
        notes.append(
            "Prompts are shown as astray wrote them. Only Inspect's log has them as they were changed."
        )
    return Explorer(data, notes)


def _sample_note(shown: int, trials: int) -> str:
    if shown == trials:
        return f"All {trials:,} trials are here."
    return (
        f"A sample of {shown:,} of the {trials:,} trials (seed {SEED}), drawn in turn from each set of results, "
        "outcome, condition and distance, with their twins. "
        "Rare outcomes are over-represented, so take no rates from it."
    )


def _json(value: object) -> str:
    return json.dumps(value, separators=(",", ":")).replace("<", "\\u003c")
