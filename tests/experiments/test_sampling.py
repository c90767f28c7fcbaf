import pytest

import astray

pytestmark = pytest.mark.usefixtures("own_folder_and_tables", "no_pages")
GUESSER = {"model": "sim:horizon=1", "conditions": "base", "distances": "3", "progress": False}


def picks(report):
    return report.observations.groupby("id", observed=True)["pick"].agg(list).to_dict()


def test_repeats_differ_and_are_the_same_in_every_run():
    one, again = (astray.run("horizon", n=5, temperature=0.7, repeats=6, out=out, **GUESSER) for out in "ab")
    assert picks(one) == picks(again)
    assert one.observations["repeat"].tolist() == list(range(6)) * 10
    assert {len(own) for own in picks(one).values()} == {6}
    assert sum(len(set(own)) > 1 for own in picks(one).values()) > 5
    assert (one.cells[0]["protocol"], one.cells[0]["n"], one.complete) == ("continue", 60, True)
    assert "sampled at temperature 0.7" in one.answer


def test_the_problem_stays_the_unit():
    """This reasoner's repeats all agree, so they must not narrow the interval."""
    options = GUESSER | {"model": "sim:horizon=1,heuristic=overlap", "conditions": "overlap", "n": 10}
    once, often = (
        astray.run("horizon", temperature=1, repeats=count, **options).cells[-1] for count in (1, 20)
    )
    assert (once["n"], often["n"], often["success"]["n"]) == (20, 400, 10)
    assert often["success"] == once["success"]


@pytest.mark.parametrize("experiment", ["horizon", "chain"])
def test_more_repeats_ask_only_what_is_missing(experiment, tmp_path):
    options = {"model": "sim:horizon=1", "n": 3, "temperature": 1, "conditions": "base", "progress": False}
    small = astray.run(experiment, repeats=2, out="grown", **options)
    grown = astray.run(experiment, repeats=5, out="grown", **options)
    assert grown.cells == astray.run(experiment, repeats=5, out="fresh", **options).cells
    assert len(grown.observations) == len(small.observations) * 5 // 2
    assert (tmp_path / "grown" / "results.jsonl").read_text().count('"finish_reason"') == len(
        grown.observations
    )
    with pytest.raises(astray.UsageError, match="temperature"):
        astray.run(experiment, repeats=5, out="grown", **options | {"temperature": 0.5})


def test_a_search_with_repeats_finds_the_horizon():
    [found] = astray.measure("sim:horizon=6,slope=8", conditions="base", temperature=1, repeats=3).horizons
    assert found["fitted"]["low"] < 6 < found["fitted"]["high"]


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"repeats": 3}, "Give --repeats a --temperature"),
        ({"temperature": 1, "protocol": "score"}, "nothing to sample"),
        ({"temperature": 7}, "from 0 to 2"),
    ],
)
def test_sampling_that_cannot_work_is_refused(options, words):
    with pytest.raises(astray.UsageError, match=words):
        astray.run("horizon", **GUESSER, **options)
