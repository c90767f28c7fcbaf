import pytest
from scripted import run_scripted

import astray
from astray.experiments.base import Arm
from astray.experiments.trials import trials_of
from astray.models.base import Completion
from astray.models.simulated.reasoner import open_sim
from astray.task.text import parse


class Advisable:
    """Simulated: plans further under some remedies than under others."""

    def __init__(self, finish_reason="stop"):
        self.identity, self.details, self.prefills, self.finish_reason = {}, {}, [], finish_reason

    def refusal(self, protocol):
        return None

    def prepare(self, requests):
        pass

    def generate(self, requests):
        self.prefills += [request.prompt.prefill for request in requests]
        return [Completion(" my own search", self.finish_reason) for _ in requests]

    def score(self, requests):
        rows = []
        for request in requests:
            prompt = request.prompt
            self.prefills.append(prompt.prefill)
            reach = 5 if "Search:" in prompt.prefill else 0 if prompt.user.startswith("Question") else 2
            rows += open_sim(f"horizon={reach + ('Ignore' in prompt.shared)}").score([request])
        return rows


def test_remedies_are_paired_with_none_and_ranked(tmp_path):
    remedies = "question-first,ignore-irrelevant,backward"
    report = astray.report(
        run_scripted(tmp_path, Advisable(), "horizon", n=40, conditions="base", remedy=remedies)
    )
    assert [one["against"]["factors"]["remedy"] for one in report.comparisons] == ["none"] * 3
    differences = [one["difference"] for one in report.comparisons]
    assert [one["value"] for one in differences] == pytest.approx([1 / 8, -1 / 8, -3 / 8], abs=0.06)
    assert all(one["low"] < one["value"] < one["high"] and one["p_holm"] < 0.05 for one in differences)
    ranked = [line.split(":")[0] for line in str(report).splitlines() if line.startswith("remedy ")]
    assert ranked == ["remedy backward", "remedy ignore-irrelevant", "remedy question-first"]
    assert (tmp_path / "figures" / "remedies.png").exists()


def test_the_search_is_the_models_own_and_is_never_forced(tmp_path):
    run_scripted(tmp_path, backend := Advisable(), n=1, conditions="base", remedy="backward")
    plain = [
        trial.score_request().prompt.prefill for trial in trials_of(Arm(experiment="stepwise", n=1), 0)[:3]
    ]
    assert sorted(backend.prefills) == sorted(
        [*plain, "Search:", *(f"Search: my own search\n{one}" for one in plain)]
    )


def test_a_search_that_is_cut_off_gives_no_pick(tmp_path):
    report = astray.report(
        run_scripted(tmp_path, Advisable("length"), "horizon", conditions="overlap", remedy="backward")
    )
    cut = [cell for cell in report.cells if cell["factors"]["remedy"] == "backward"]
    assert {(cell["n"], cell["truncated"], cell["ratio"], cell["preference"]) for cell in cut} == {
        (12, 12, None, None)
    }
    assert (report.comparisons[0]["lost"], report.comparisons[0]["against"]["lost"]) == (1, 0)
    assert [report.horizons[1][name] for name in ("horizon", "token_limit", "at_least")] == [None, True, True]


def test_backward_examples_search_from_the_goal():
    preamble = trials_of(Arm(experiment="horizon", n=1, remedy="backward"), 0)[0].preamble
    examples = preamble.split("\n\n")[1:-1]
    assert len(examples) == 4
    for example in examples:
        problem = parse(example)
        search = example.splitlines()[3]
        assert search.startswith(f"Search: {problem.goal} depends on")
        assert search.count("depends on") == problem.distance() - 1


def test_question_first_applies_to_examples_too():
    prompt = trials_of(Arm(experiment="horizon", n=1, remedy="question-first"), 0)[0].score_request().prompt
    assert prompt.plain.count("?\nContext:") == 5
