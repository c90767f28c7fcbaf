"""A known leaning, planted in a scripted model, comes back as the right figures and verdict."""

import re
from math import log

import pytest
from scripted import Scripted, noise, run_scripted

from astray.analysis.summary import analyse
from astray.reporting.wording import cue_statements
from astray.runs.run import load_run
from astray.stats.trends import grows, verdict_of


def leaning(by_steps_done, level=0.1):
    """Likes the two premises at the fork, and a possessive name by a factor that depends on the step."""

    def logprob(prompt, candidate):
        last = prompt.prefill.split("\n")[-1].split(" has")[0]
        at_fork = re.search(rf"{candidate}[\w ]+ than {last}\.", prompt.user)
        liking = by_steps_done[prompt.prefill.count("\n")] if "'s" in candidate else 1
        return log(level * 2 * liking if at_fork else 0.01) + (noise(prompt, candidate) + 4.5) / 30

    return Scripted(logprob)


@pytest.mark.parametrize(
    ("backend", "n", "verdict", "growing"),
    [
        (leaning([3, 3, 3]), 30, "constant-shortcut", False),
        (leaning([3, 2, 1]), 30, "shortcut", True),
        (leaning([1, 2, 3]), 30, "shortcut", False),
        (leaning([0.3, 0.3, 0.3]), 30, "reversed", False),
        (leaning([1, 1, 1]), 30, "no-shortcut", False),
        (leaning([1, 1, 1]), 10, "not-enough-data", False),
        (leaning([3, 2, 1]), 3, "not-enough-data", None),
        (leaning([0.001, 3, 3], level=0.08), 30, "constant-shortcut", False),
        (leaning([3, 3, 3], level=0.01), 30, "off-task", False),
    ],
)
def test_verdicts(tmp_path, backend, n, verdict, growing):
    [finding] = analyse([load_run(run_scripted(tmp_path, backend, n=n, conditions="overlap"))]).findings
    [trend] = finding.trends
    assert (verdict_of(trend), grows(trend)) == (verdict, growing)


@pytest.mark.parametrize(("liking", "named"), [([1.5, 1, 1], True), ([3, 3, 3], False), ([0.66, 1, 1], True)])
def test_a_verdict_that_the_mean_does_not_bear_out_names_its_distance(tmp_path, liking, named):
    analysis = analyse([load_run(run_scripted(tmp_path, leaning(liking), n=10, conditions="overlap"))])
    [cue] = [said for said in cue_statements(analysis.findings[0]) if said.label == "overlap"]
    assert cue.verdict in ("shortcut", "constant-shortcut", "reversed")
    assert bool(re.search(r"\] at distance 4\.", cue.words)) == named


def test_the_planted_size_is_recovered(tmp_path):
    [finding] = analyse(
        [load_run(run_scripted(tmp_path, leaning([3, 2, 1]), n=30, conditions="overlap"))]
    ).findings
    preferences = [cell["preference"].value for cell in finding.cells]
    assert preferences == pytest.approx([0.5, 0.5, 0.5, 3 / 4, 2 / 3, 1 / 2], abs=0.01)
