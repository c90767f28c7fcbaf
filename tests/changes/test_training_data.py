"""`generate --format`, and `astray.reward`."""

import json
import re
from collections import Counter

import pytest
from hypothesis import example, given
from hypothesis import strategies as st

import astray
from astray.cli import app
from astray.task import text
from astray.task.text import parse

DOMAINS = ["apples", "natural", "logic", "routes", "code", "apples-de", "apples-ja"]


def rows_of(experiment="horizon", form="preference", **options):
    return list(astray.generate(experiment, format=form, prompt_format="plain", **{"n": 5} | options))


@pytest.mark.parametrize(
    ("form", "columns"), [("sft", ["completion"]), ("preference", ["chosen", "rejected"]), ("prompt", [])]
)
def test_the_command_writes_trls_columns(form, columns, capsysbinary):
    app(["generate", "chain", "--format", form, "-n", "1"], standalone_mode=False)
    row = json.loads(capsysbinary.readouterr().out.splitlines()[0])
    assert list(row) == ["prompt", *columns, "id", "condition", "distance", "answer"]
    assert [row[name][0]["role"] for name in ("prompt", *columns)] == ["user", *["assistant"] * len(columns)]


@pytest.mark.parametrize("experiment", ["horizon", "stepwise", "chain"])
def test_no_cue_tells_the_right_premise(experiment):
    marked = Counter()
    for row in rows_of(experiment, n=15):
        problem = parse(row["prompt"])
        [(distance, right, [wrong])] = problem.forks([row["distance"]])
        for side, own, other in ((1, right, wrong), (-1, wrong, right)):
            premise = problem.premises[own]
            marked["overlap"] += side * (distance > 1 and premise.subject.startswith(f"{problem.goal}'s"))
            marked["position"] += side * (own < other)
            marked["negation"] += side * premise.has_aside
            marked["cued"] += premise.has_aside
    assert marked.pop("cued") > 0
    assert marked == {"overlap": 0, "position": 0, "negation": 0}


def test_length_does_not_tell_the_rejected_solution():
    rows = rows_of(conditions="base")
    assert sorted(row["chosen"] for row in rows) == sorted(row["rejected"] for row in rows)
    for row in rows_of():
        chosen, rejected = row["chosen"].splitlines(), row["rejected"].splitlines()
        assert len(chosen) == len(rejected)
        assert (chosen[0] == rejected[0], chosen[1] == rejected[1]) == (True, False)


def shape_of(problem):
    """The depths of the leaves, which no name or order changes."""
    references = {premise.reference for premise in problem.premises}
    leaves = [premise.subject for premise in problem.premises if premise.subject not in references]
    return tuple(sorted(len(problem._replace(goal=leaf).solution()) for leaf in leaves))


def test_no_training_problem_has_the_shape_of_a_measured_one():
    experiments = ("horizon", "stepwise", "chain")
    trained = {
        shape_of(parse(row["prompt"])) for name in experiments for row in rows_of(name, conditions="base")
    }
    assert all(len(shape) == 2 and shape[1] == shape[0] + 1 for shape in trained)
    # A mirror-image context, of any depth, has leaves that are equally deep.
    for name, options in [("horizon", {"max_distance": 2}), ("stepwise", {}), ("crowded", {}), ("chain", {})]:
        measured = {
            parse(one["problem"]) for one in astray.generate(name, n=16, conditions="base", **options)
        }
        sizes = {len(problem.premises) for problem in measured}
        assert not trained & set(map(shape_of, measured)) or sizes == {5}
    assert min(len(parse(row["prompt"]).premises) for row in rows_of(history=0)) > 5


@pytest.mark.parametrize(
    ("experiment", "options"),
    [("crowded", {}), ("horizon", {"conditions": "negative"}), ("horizon", {"domain": "tools"})],
)
def test_what_cannot_be_balanced_is_refused(experiment, options):
    with pytest.raises(astray.UsageError):
        rows_of(experiment, **options)


@pytest.mark.parametrize("domain", DOMAINS)
def test_the_reward_prefers_every_chosen_solution(domain):
    rows = rows_of(domain=domain)
    prompts = [row["prompt"] for row in rows]
    assert set(astray.reward(prompts=prompts, completions=[row["chosen"] for row in rows])) == {1}
    rejected = astray.reward(prompts=prompts, completions=[row["rejected"] for row in rows])
    assert set(rejected) == {0}


@pytest.mark.parametrize("domain", DOMAINS)
def test_the_reward_cannot_be_gamed(domain):
    for row in rows_of(domain=domain, distances="3", conditions="base"):
        steps, answer = row["chosen"].rsplit("\n", 1)
        problem = parse(row["prompt"])
        context = " ".join(text.sentences(problem.premises, problem.topic))
        numbers = " ".join(map(str, range(1000)))
        games = ["", numbers, f"{answer.split()[0]} {numbers}", row["prompt"]]
        if problem.counts:  # Elsewhere the answer is the route, which is all the steps.
            games += [answer, str(row["answer"])]
        assert astray.reward([row["prompt"]] * len(games), games) == [0] * len(games)
        detour = row["rejected"].rsplit("\n", 1)[0]
        wasteful = [f"{detour}\n{steps}\n{answer}", f"{context}\n{answer}"]
        assert max(astray.reward([row["prompt"]] * 2, wasteful)) < 0.5


def test_calculations_off_the_path_are_needless_steps():
    for row in rows_of(distances="3", conditions="base"):
        calculation = r"\d+[+-]\d+=\d+"
        bare = "\n".join(re.findall(calculation, row["rejected"]))
        hidden = [f"{bare}\n{row['chosen']}", f"{row['chosen']}\n\nQuestion: x\n{row['rejected']}"]
        faked = re.sub(calculation, "1+1=777", row["chosen"])
        assert max(astray.reward([row["prompt"]] * 3, [*hidden, faked])) < 0.5


[ROW, *_] = astray.generate("chain", format="sft", n=1)


def test_the_reward_takes_messages_and_other_columns():
    thought = [{"role": "assistant", "content": f"<think>Hm.</think>{ROW['completion'][0]['content']}"}]
    assert astray.reward(prompts=[ROW["prompt"]], completions=[thought], answer=[1], trainer_state=None) == [
        1
    ]


_JSON = st.recursive(
    st.none() | st.integers() | st.binary() | st.text(st.characters()),
    lambda inner: st.lists(inner) | st.dictionaries(st.sampled_from(["role", "content", "text"]), inner),
    max_leaves=5,
)


@example("The final answer is 5², ²5 or _5.")
@given(_JSON | st.text("0123456789²①.,+-=*/e^() \n"))
def test_the_reward_never_raises_on_a_strange_completion(completion):
    assert astray.reward([ROW["prompt"]], [completion]) == [0]
