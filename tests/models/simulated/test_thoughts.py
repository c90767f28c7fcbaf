"""The simulated thinker plants a search, and the reader reads it back."""

import pytest

from astray.experiments.base import Arm
from astray.experiments.trials import trials_of
from astray.models.base import Sampling
from astray.models.simulated.reasoner import open_sim
from astray.models.simulated.thoughts import STYLES
from astray.models.thinking import thinking_in, without_thinking
from astray.reading.thinking import read_thinking

CUED = ("base", "overlap", "overlap:right")
ARMS = [
    Arm(experiment="horizon", n=3, conditions=CUED),
    Arm(experiment="horizon", n=2, conditions=CUED, domain="natural", branches=3, history=2),
    Arm(experiment="horizon", n=1, conditions=("overlap",), distances=(500,), max_distance=500),
    Arm(experiment="stepwise", n=4, conditions=CUED[:2]),
]
each_style = pytest.mark.parametrize("style", STYLES)


def trials(arm):
    return [trial for index in range(arm.n) for trial in trials_of(arm, index)]


def replies(spec, asked, **request):
    return open_sim(spec).generate([trial.ask_request()._replace(**request) for trial in asked])


def read(reply, trial):
    return read_thinking(thinking_in(reply.text), trial.twin.problem, trial.fork)


@each_style
@pytest.mark.parametrize("tempted", [0, 1])
def test_every_trial_is_read_as_planted(style, tempted):
    asked = [trial for arm in ARMS for trial in trials(arm)]
    spec = f"horizon=999,heuristic=overlap,tempted={tempted},style={style}"
    for trial, reply in zip(asked, replies(spec, asked), strict=True):
        wrong = bool(tempted) and trial.twin.condition == "overlap" and trial.fork.distance > 1
        # These two styles say that they take up the goal, which one step away shows no direction.
        aimless = trial.fork.distance == 1 and style in ("listing", "arrows")
        backward = None if aimless else style == "backward" and not wrong
        assert read(reply, trial) == (wrong, wrong, backward), reply.text
        assert reply.finish_reason == "stop"


@each_style
def test_a_whole_solution_is_read_at_its_first_fork(style):
    sim = open_sim(f"horizon=9,heuristic=overlap,tempted=1,style={style}")
    for trial in trials(Arm(experiment="chain", n=12, conditions=CUED[:2])):
        problem, [reply] = trial.twin.problem, sim.generate([trial.request])
        fork = next(fork for fork in problem.forks([3, 2, 1]) if fork.distractors)
        wrong = trial.twin.condition == "overlap" and fork.distance > 1
        assert read_thinking(thinking_in(reply.text), problem, fork)[:2] == (wrong, wrong), reply.text


def test_it_is_tempted_at_the_planted_rate_and_answers_as_before():
    asked = trials(Arm(experiment="horizon", n=150, conditions=("overlap",), distances=(2, 3)))
    plain = "horizon=2,heuristic=overlap"
    thought = replies(f"{plain},tempted=0.6", asked)
    wrong = [read(reply, trial).first_wrong for reply, trial in zip(thought, asked, strict=True)]
    assert sum(wrong) / len(wrong) == pytest.approx(0.6, abs=0.05)
    assert [without_thinking(one.text)[0].strip() for one in thought] == [
        one.text.strip() for one in replies(plain, asked)
    ]


@each_style
def test_thinking_is_counted_and_grows_with_distance(style):
    asked = trials(Arm(experiment="horizon", n=1, distances=(2, 8, 32), max_distance=32))
    asked = [next(trial for trial in asked if trial.fork.distance == far) for far in (2, 8, 32)]
    thought = replies(f"horizon=99,style={style}", asked)
    near, middle, far = counts = [reply.thinking_tokens for reply in thought]
    assert near < middle < far
    assert counts == [len(thinking_in(reply.text).split()) for reply in thought]
    assert replies("horizon=99", asked)[0].thinking_tokens is None


def test_a_limit_that_the_user_set_cuts_the_thinking():
    request = trials(ARMS[0])[0].ask_request()._replace(max_tokens=5)
    [cut] = open_sim("style=prose", fixed_tokens=True).generate([request])
    assert (cut.finish_reason, without_thinking(cut.text)[1]) == ("length", True)


def test_a_sampled_reply_has_the_luck_of_its_seed():
    asked, spec = trials(ARMS[0]), "heuristic=overlap,tempted=0.5"
    one, again, other = (replies(spec, asked, sampling=Sampling(0.7, seed)) for seed in (1, 1, 2))
    assert one == again != other


def test_the_identity_names_only_what_was_set():
    assert open_sim("think=1").identity == {"simulated": "horizon=0,heuristic=none,seed=0,think=1"}
    assert open_sim("tempted=0.5").identity["simulated"].endswith(",think=1,tempted=0.5,style=prose")
