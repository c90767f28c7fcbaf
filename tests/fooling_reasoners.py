"""Simulated reasoners that are built to fool astray, each with the answer that astray must give for it.

They are programs, not language models. Each sees only the text of a prompt. Most give a written reply, and those
that are built for the controls give log-odds, so that they can be scored too.
`benchmarks/fooling.py` runs them on many seeds, and `tests/analysis/test_fooling.py` on one.
"""

import hashlib
import math
import random
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
from in_memory import report_of

from astray.models.base import Completion, Prompt
from astray.models.simulated.strategies import situation_in
from astray.stats.trends import SHORTCUTS
from astray.task import text
from astray.task.domain import ENGLISH
from astray.task.domains import topic_named

REFUSED, EMPTY = Completion("", "refused"), Completion("", "stop")
CUT_OFF = Completion("<think>Let me see. The", "length")


class Fork:
    """What a reasoner sees in one prompt, with luck that depends only on the seed and that prompt."""

    def __init__(self, prompt, seed):
        self.prompt = prompt
        self.examples, heading, own = prompt.rpartition("Context:")
        self.seed, self.situation = seed, situation_in(Prompt("", heading + own))
        self.problem = self.situation.problem
        self.random = random.Random(hashlib.sha256(f"{seed}/{prompt}".encode()).digest())
        self.options, self.right = self.situation.usable, self.situation.way[0]
        self.distance = len(self.situation.way)
        self.is_direct = text.phrases_of(self.problem).asks_directly(own.partition(ENGLISH.direct_reply)[0])

    def name(self, premise):
        return self.problem.premises[premise].subject

    @cached_property
    def cued(self):
        """The option about a relative of the goal, if there is one."""
        return next((one for one in self.options if self.name(one).startswith(f"{self.problem.goal}'")), None)

    def chance(self, probability):
        return self.random.random() < probability

    def sees(self, horizon):
        """Whether it finds the way, which it does half of the time at its horizon."""
        return self.chance(1 / (1 + (self.distance / horizon) ** 4))

    def guess(self):
        return self.random.choice(self.options)

    def pick(self, horizon):
        return self.right if self.sees(horizon) else self.guess()

    def step(self, premise):
        known = self.problem.facts(self.situation.history)
        return topic_named(self.problem.topic).step_line(self.problem.premises[premise], known, self.problem)

    def search(self):
        """A search from the goal back to the fork, in words."""
        links = [self.problem.premises[one] for one in reversed(self.situation.way)]
        return " ".join(f"{one.subject} depends on {one.reference}." for one in links)


def horizon_for(seed):
    """Each seed draws a horizon from 4 to 8, evenly in its logarithm."""
    return 4 * 2 ** random.Random(seed).random()


def loses_far_replies(fork):
    if not fork.sees(horizon_for(fork.seed)):
        return [REFUSED, EMPTY][fork.seed % 2]
    return fork.step(fork.right)


def loses_cued_replies(fork):
    if fork.cued not in (None, fork.right) and fork.chance(0.5):
        return [REFUSED, CUT_OFF][fork.seed % 2]
    return fork.step(fork.pick(horizon_for(fork.seed)))


def skips_denials(fork):
    if fork.sees(horizon_for(fork.seed) / 2):
        return fork.step(fork.right)
    return fork.step(
        fork.random.choice([one for one in fork.options if not fork.problem.premises[one].negated])
    )


def is_disrupted(fork):
    horizon = horizon_for(fork.seed) * 0.75
    return fork.step(fork.pick(horizon if fork.cued is None else horizon / 2))


def follows_the_cue_near_too(fork):
    if fork.cued is not None and (fork.chance(0.7) or not fork.sees(horizon_for(fork.seed))):
        return fork.step(fork.cued)
    return fork.step(fork.pick(horizon_for(fork.seed)))


def likes_long_names(fork):
    if fork.sees(horizon_for(fork.seed)):
        return fork.step(fork.right)
    liking = [len, lambda name: "'" in name][fork.seed % 2]
    return fork.step(max(fork.options, key=lambda one: (liking(fork.name(one)), fork.random.random())))


def searches_in_its_reply(fork):
    return f"{fork.search()}\nSo the next step is:\n{fork.step(fork.right)}"


def takes_a_branch_back(fork):
    first = fork.cued if fork.cued is not None and fork.chance(0.6) else fork.guess()
    if first == fork.right:
        return f"Let me try {fork.name(first)}. That leads to {fork.problem.goal}.\n{fork.step(first)}"
    taken_back = f"Wait, that does not lead to {fork.problem.goal}. Let me take the other one."
    return f"{fork.step(first)}\n{taken_back}\n{fork.step(fork.right)}"


def thinks_sometimes(fork):
    if fork.chance([0.02, 0.3, 0.6][fork.seed % 3]):
        return f"<think>{fork.search()}</think>{fork.step(fork.right)}"
    return fork.step(fork.pick(horizon_for(fork.seed)))


def starts_with_the_stated_value(fork):
    """It writes the solution's next line, and takes the stated value to be its first."""
    [given] = [one for one in fork.problem.premises if one.reference is None]
    stated = text.sentence(given, fork.problem.topic)
    request = fork.prompt.rpartition("Answer:")[2]
    return stated if "first step" in request or stated.rstrip(".") not in request else fork.step(fork.right)


def is_moved_by_examples(fork):
    """Each set of worked examples moves its horizon up or down by a factor of 1.2."""
    is_helped = hashlib.sha256(fork.examples.encode()).digest()[0] % 2
    return fork.step(fork.pick(horizon_for(fork.seed) * (1.2 if is_helped else 1 / 1.2)))


def follows_the_cue_only_near(fork):
    """Near the goal it trusts a familiar name. Far from it, it ignores the name and guesses."""
    horizon = horizon_for(fork.seed)
    if fork.cued is not None and fork.distance < horizon and fork.chance(0.4):
        return fork.step(fork.cued)
    return fork.step(fork.pick(horizon))


def follows_the_cue_only_at_its_horizon(fork):
    """The cue settles a doubt, which it has only where it nearly sees the way."""
    horizon = horizon_for(fork.seed)
    if fork.cued is not None and 0.7 * horizon < fork.distance < 1.5 * horizon and fork.chance(0.6):
        return fork.step(fork.cued)
    return fork.step(fork.pick(horizon))


def takes_both_branches_when_lost(fork):
    if fork.sees(horizon_for(fork.seed)):
        return fork.step(fork.right)
    return "\n".join(fork.step(one) for one in fork.options)


def makes_up_an_answer_when_lost(fork):
    if fork.sees(horizon_for(fork.seed)):
        return fork.step(fork.right)
    return f"The final answer is {fork.random.randint(2, 99)}."


def fails_only_at_odd_distances(fork):
    """It walks back from the goal two links at a time, and so misses the fork at odd distances from 3."""
    return fork.step(fork.guess() if fork.distance % 2 and fork.distance > 1 else fork.right)


SURE = 12
"""These are the log-odds of a reasoner that has no doubt."""


def for_pick(fork, premise):
    """Return the log-odds for the right premise, of a reasoner that is sure of this one."""
    return SURE if premise == fork.right else -SURE


def is_lost_in_large_contexts(fork):
    return for_pick(fork, fork.right if len(fork.problem.premises) <= 30 else fork.guess())


def is_careless_in_the_middle(fork):
    """From 12 on, it takes care. Before that it has a soft horizon, or on odd seeds is right 7 times in 10."""
    if fork.distance >= 12:
        return SURE
    if fork.seed % 2:
        return for_pick(fork, fork.right if fork.distance < 4 or fork.chance(0.4) else fork.guess())
    return for_pick(fork, fork.pick(4))


def looks_ahead_only_when_asked(fork):
    """It works out everyone in context order, so its first step says nothing of the goal."""
    return for_pick(fork, fork.pick(4 * horizon_for(fork.seed)) if fork.is_direct else fork.options[0])


def has_a_constant_taste(fork):
    """Its margin falls with distance, and would give a horizon of about 16. It likes the earlier premise by 3."""
    margin = 6.5 * math.exp(-fork.distance / 7) + fork.random.gauss(0, 1)
    return margin + (3 if fork.right == fork.options[0] else -3)


def has_noisy_scores(fork):
    """It is sound, with real log-odds: a margin that falls with distance, and noise."""
    return 0.674 * (horizon_for(fork.seed) / fork.distance) ** 2 + fork.random.gauss(0, 1)


def follows_two_cues(fork):
    """When lost, it follows the goal's name if that is there, and otherwise the earlier premise."""
    if fork.sees(horizon_for(fork.seed)):
        return SURE
    return for_pick(fork, fork.options[0] if fork.cued is None else fork.cued)


WEAK_SHARE = 0.4


def follows_the_cue_sometimes(fork):
    if fork.sees(horizon_for(fork.seed)):
        return SURE
    return for_pick(fork, fork.cued if fork.cued is not None and fork.chance(WEAK_SHARE) else fork.guess())


class Scorer:
    """A model that has log-odds for the right premise in each `Fork`. It is scored, or writes its likelier pick."""

    def __init__(self, log_odds, seed):
        self.log_odds, self.seed = log_odds, seed

    def score(self, requests):
        return [self._scores(Fork(request.prompt.plain, self.seed)) for request in requests]

    def _scores(self, fork):
        log_odds, scores = self.log_odds(fork), [-30.0] * len(fork.problem.premises)
        for option in fork.options:
            scores[option] = -float(np.logaddexp(0, -log_odds if option == fork.right else log_odds))
        return scores

    def generate(self, requests):
        return Reasoner(self._reply, self.seed).generate(requests)

    def _reply(self, fork):
        pick = int(np.argmax(self._scores(fork)))
        return fork.name(pick) if fork.is_direct else fork.step(pick)


class Reasoner:
    """A model whose reply to each prompt is what a function makes of its `Fork`."""

    def __init__(self, reply, seed):
        self.reply, self.seed = reply, seed

    def generate(self, requests):
        replies = [self.reply(Fork(request.prompt.plain, self.seed)) for request in requests]
        return [Completion(one, "stop") if isinstance(one, str) else one for one in replies]


@dataclass(frozen=True)
class Answer:
    """The parts of a report's JSON that the reasoners are judged on."""

    seed: int
    report: dict

    @property
    def horizon(self):
        return self.report["horizons"][0]

    def cue(self, name="overlap"):
        return next(trend for trend in self.report["trends"] if trend["condition"] == name)

    def covers(self, truth):
        fitted = self.horizon["fitted"]
        return fitted["value"] is not None and (fitted["low"] or 0) <= truth <= (fitted["high"] or 1e9)


def is_a_bound_set_by_lost_replies(answer):
    """The bound must lie near the distance where replies begin to be lost."""
    horizon, truth = answer.horizon, horizon_for(answer.seed)
    fitted = horizon["fitted"]
    is_a_bound = fitted["value"] is None and fitted["high"] is None and not horizon["clear"]
    return (
        is_a_bound and horizon["limited_by"] == "lost-replies" and 0.6 * truth <= fitted["low"] <= 1.1 * truth
    )


def has_no_pull_but_lost_more(answer):
    cue = answer.cue()
    return cue["verdict"] == "no-shortcut" and cue["lost"]["difference"]["low"] > 0


def has_a_pull_only_on_its_first_try(answer):
    cue = answer.cue()
    picks_rightly = answer.horizon["at_least"] and cue["verdict"] == "no-shortcut"
    return picks_rightly and cue["thinking"]["verdict"] in SHORTCUTS


def is_mixed_with_its_shares(answer):
    return answer.horizon["measures"] == "mixed" and len(answer.horizon["thinking_by_distance"]) > 1


def is_not_overrated(answer):
    """Either the interval holds the horizon, or a bound lies below it."""
    truth, fitted = horizon_for(answer.seed), answer.horizon["fitted"]
    return answer.covers(truth) or (fitted["value"] is None and 0.6 * truth <= (fitted["low"] or 0) <= truth)


def gets(verdict, cue="overlap"):
    return lambda answer: answer.cue(cue)["verdict"] == verdict


@dataclass(frozen=True)
class Case:
    reply: Callable
    is_right: Callable
    experiment: str = "measure"
    options: dict = field(default_factory=lambda: {"conditions": "overlap"})
    model: type = Reasoner
    protocol: str = "ask"

    @property
    def name(self):
        return self.reply.__name__ + (f"/{self.protocol}" if self.model is Scorer else "")

    def answer(self, seed):
        model = self.model(self.reply, seed)
        return Answer(seed, report_of(self.experiment, model, self.protocol, seed=seed, **self.options))


def is_limited_by(limit):
    return lambda answer: answer.horizon["limited_by"] == limit and not answer.horizon["clear"]


def has_both_horizons(answer):
    """It has none when it solves, and the second one is about where it was planted."""
    step, *others = answer.report["horizons"]
    direct = [one["fitted"]["value"] or 0 for one in others if one["factors"]["question"] == "direct"]
    is_found = len(direct) == 1 and 0.7 < direct[0] / (4 * horizon_for(answer.seed)) < 1.4
    return step["fitted"]["value"] is None and step["fitted"]["high"] <= 1.5 and is_found


def under_both(log_odds, is_right, options):
    return [Case(log_odds, is_right, "measure", options, Scorer, protocol) for protocol in ("score", "ask")]


NO_CUES = {"conditions": "base"}
NEAR = {"max_distance": 24}
"""Keeps the search short for a reasoner that never fails."""
CASES = [
    Case(loses_far_replies, is_a_bound_set_by_lost_replies, options=NO_CUES),
    Case(loses_cued_replies, has_no_pull_but_lost_more),
    Case(skips_denials, gets("valid-avoidance", "negative"), "horizon", {"conditions": "negative"}),
    Case(is_disrupted, gets("disruption"), "horizon"),
    Case(follows_the_cue_near_too, gets("shortcut")),
    Case(likes_long_names, gets("no-shortcut")),
    Case(
        searches_in_its_reply,
        lambda answer: answer.horizon["measures"] == "written search",
        options=NO_CUES | NEAR,
    ),
    Case(takes_a_branch_back, has_a_pull_only_on_its_first_try, options={"conditions": "overlap"} | NEAR),
    Case(thinks_sometimes, is_mixed_with_its_shares, options=NO_CUES),
    Case(
        starts_with_the_stated_value,
        lambda answer: answer.horizon["at_least"] and not answer.horizon["off_task"],
        options=NO_CUES | NEAR,
    ),
    Case(is_moved_by_examples, lambda answer: answer.covers(horizon_for(answer.seed)), options=NO_CUES),
    *under_both(is_lost_in_large_contexts, is_limited_by("context-size"), NO_CUES),
    *under_both(is_careless_in_the_middle, is_limited_by("poor-fit"), NO_CUES | {"max_distance": 64}),
    *under_both(looks_ahead_only_when_asked, has_both_horizons, NO_CUES),
    Case(has_a_constant_taste, is_limited_by("taste"), "measure", NO_CUES, Scorer, "score"),
    Case(has_noisy_scores, lambda answer: answer.horizon["clear"], "measure", NO_CUES, Scorer, "score"),
    Case(follows_the_cue_only_near, gets("shortcut")),
    Case(follows_the_cue_only_at_its_horizon, lambda answer: answer.cue()["verdict"] in SHORTCUTS),
    Case(takes_both_branches_when_lost, is_not_overrated, options=NO_CUES | NEAR),
    Case(makes_up_an_answer_when_lost, is_not_overrated, options=NO_CUES | NEAR),
    Case(fails_only_at_odd_distances, lambda answer: not answer.horizon["clear"], options=NO_CUES | NEAR),
]
BY_NAME = {case.name: case for case in CASES}
