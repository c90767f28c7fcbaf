"""Pruned scores against the exact scores of the same requests."""

import math

import pytest
from tiny_models import CORPUS, save_tiny_model

from astray.experiments.base import Arm
from astray.experiments.observing import observe_scores
from astray.experiments.trials import trials_of
from astray.models.base import PRUNED_PROBABILITY, GenerateRequest, Prompt, ScoreRequest
from astray.models.hf import open_hf, tree
from astray.models.hf.tokens import Encoded
from astray.models.hf.tree import build_tree

NAMES = (
    "Judy",
    "Judy's son",
    "Zoe",
    "Zoe's mother",
    "Walter",
    "Walter's son",
    "Peggy",
    "Eve",
    "Rob",
    "apples",
)
GROUPS = tuple((f" {name} has", f" {name} doesn't") for name in NAMES)
CONTEXTS = ("Peggy has 5 apples. Judy has 2 more.", "Peggy has 5 apples. Zoe has 3 fewer.")
PREFILLS = ("Peggy has 5 apples, and", "Peggy has 5 apples, and Walter has 2 more.\nWalter has 7 apples, and")


def requests_after(shared):
    """The short last candidate is the most probable, so that a random model can prune the others."""
    prompts = [Prompt(shared, user, start) for user in CONTEXTS for start in PREFILLS]
    return [ScoreRequest(prompt, (*sum(GROUPS, ()), " has"), GROUPS[1:]) for prompt in prompts]


def exact(requests):
    return [request._replace(prunable=()) for request in requests]


def close_to(rows):
    return [pytest.approx(row, abs=1e-3, rel=0) for row in rows]


def scored(endings, prunable, probabilities):
    """The probabilities that a request gets if each token has the given one wherever it stands."""
    root, [candidates] = build_tree([Encoded((), (0,), endings, prunable)])
    candidates.follow_all()
    for node in root.descendants():
        node.next_scores = {token: math.log(probabilities[token]) for token in node.next_scores}
    return pytest.approx([math.exp(score) for score in candidates.scores()])


def test_a_shared_prefix_counts_once():
    endings = ((1, 9), (2, 9), (2, 8), (2, 7, 9), (2, 7, 8))
    found = scored(endings, ((1, 2), (3, 4)), {1: 0.8, 2: 0.008, 7: 0.1, 8: 0.1, 9: 0.5})
    assert found == [0.4, 0.002, 0.002, 0.002, 0.002]


def test_the_bound_holds_for_all_branches_together():
    endings = ((1, 9), (2, 9), (3, 9), (4, 9))
    found = scored(endings, ((1,), (2,), (3,)), {1: 0.8, 2: 0.005, 3: 0.004, 4: 0.003, 9: 0.5})
    assert found == [0.4, 0.0025, 0.004, 0.003]


def test_a_possible_pick_is_followed_however_improbable():
    assert scored(((1, 9), (2, 9)), ((1,),), {1: 1e-4, 2: 1e-3, 9: 0.5}) == [5e-5, 5e-4]


def test_a_group_is_pruned_whole_or_not_at_all():
    endings = ((1, 7, 9), (1, 9), (1, 8, 9))
    assert scored(endings, ((1, 2),), {1: 0.8, 7: 0.4, 8: 1e-3, 9: 0.5}) == [0.16, 0.4, 4e-4]


def test_equal_candidates_stay_exact():
    assert scored(((1, 9), (2, 9), (2, 9)), ((1,), (2,)), {1: 0.8, 2: 1e-3, 9: 0.5}) == [0.4, 5e-4, 5e-4]


@pytest.mark.parametrize("architecture", ["llama", "gemma2", "gemma4", "mistral", "gpt2"])
def test_scores_do_not_depend_on_the_later_pass(tmp_path, monkeypatch, architecture):
    backend = open_hf(str(save_tiny_model(tmp_path, architecture)), device="cpu")
    requests = [*requests_after(CORPUS), *requests_after(""), *requests_after(CORPUS)[:1]]
    whole = backend.score(exact(requests))
    followed, follow = [], tree.TreeScorer._follow
    monkeypatch.setattr(tree.TreeScorer, "_follow", lambda *args: (followed.extend(args[-1]), follow(*args)))
    monkeypatch.setattr(tree, "WORTH_A_PASS", 10_000)
    alone = [backend.score([request])[0] for request in requests]
    assert not followed
    assert alone != close_to(whole)
    assert [row[:2] for row in alone] == close_to([row[:2] for row in whole])
    monkeypatch.setattr(tree, "WORTH_A_PASS", 1)
    assert backend.score(requests) == close_to(alone)
    assert followed
    backend._scorer.capacity.tokens = 7
    assert backend.score(requests) == close_to(alone)


def test_a_real_model_shows_the_same_at_each_fork():
    trials = trials_of(Arm(experiment="stepwise", n=1, shots="none", conditions=("negative",)), 0)
    requests = [trial.score_request() for trial in trials]
    backend = open_hf("HuggingFaceTB/SmolLM2-135M-Instruct", device="cpu")
    pruned, whole = backend.score(requests), backend.score(exact(requests))
    assert pruned != close_to(whole)
    for trial, *rows in zip(trials, pruned, whole, strict=True):
        replies = [trial.blank().model_copy(update={"verbs": trial.verbs, "logprobs": row}) for row in rows]
        found, true = (observe_scores(0, reply) for reply in replies)
        assert found.pick == true.pick
        assert (found.margin, found.at_fork) == pytest.approx((true.margin, true.at_fork), abs=1e-3)
        assert -1e-4 <= true.outside - found.outside <= PRUNED_PROBABILITY


def test_the_count_is_of_the_tokens_fed_without_the_self_check(tmp_path):
    backend = open_hf(str(save_tiny_model(tmp_path)), device="cpu")
    request = ScoreRequest(Prompt(CORPUS, CONTEXTS[0], PREFILLS[0]), (" Judy's son has",))
    backend.prepare([request, GenerateRequest(request.prompt, 1)])
    assert not backend.tokens
    backend.score([request])
    encoded = backend._encoder.encode(request)
    # The opening is run by itself, and what follows it may replace its last token.
    assert backend.tokens == {"score": encoded.length - 1 + len(encoded.opening) - encoded.reusable}
    backend.generate([GenerateRequest(request.prompt, 1)])
    assert backend.tokens["generate"] == len(encoded.stem) - encoded.reusable
