"""Each domain's problems, checked from their text by code that shares nothing with the generator."""

import contextlib
import io
import re
from dataclasses import replace

import pytest

import astray
from astray.experiments.base import Arm
from astray.experiments.trials import known_requests, trials_of
from astray.task.domains.code import CODE
from astray.task.text import REMEDIES

pytestmark = pytest.mark.usefixtures("own_folder_and_tables")

NEW = ["logic", "routes", "code", "apples-de", "apples-ja"]
LINKS = {
    "logic": (r"Alex is a ([\w ]+)\.", r"Every ([\w ]+) is a ([\w ]+)[.,]", r"Alex is a ([\w ]+)\?"),
    "routes": (
        r"You start in ([\w ]+)\.",
        r"A road leads from ([\w ]+) to ([\w ]+)[.,]",
        r"get to ([\w ]+)\?",
    ),
}
AMOUNTS = {
    "apples-de": (
        r"(?P<who>[\w ]+) hat (?P<n>\d+) Äpfel(?: (?P<how>mehr|weniger) als (?P<than>[\w ]+))?(?:, .*)?\.",
        r"hat ([\w ]+)\?",
    ),
    "apples-ja": (
        r"(?P<who>\w+?)は(?:(?P<than>\w+)より)?りんごを(?P<n>\d+)個(?P<how>多く|少なく)?持っています(?:が.*)?。",
        r"(\w+?)は",
    ),
}


def records(domain):
    cues = ["overlap", "position", "negation", "placebo", "recency"]
    if domain != "code":
        cues.append("negative")
    options = {"domain": domain, "conditions": cues}
    yield from astray.generate("horizon", n=4, cue_on="wrong,right", branches=3, **options)
    yield from astray.generate("horizon", n=1, distances="300", domain=domain, conditions="base")
    for experiment in ("stepwise", "chain", "crowded"):
        yield from astray.generate(experiment, n=16, **options)


def test_python_confirms_the_answers_of_code():
    for record in records("code"):
        with contextlib.redirect_stdout(io.StringIO()) as printed:
            exec(record["program"], {})
        assert printed.getvalue() == f"{record['answer']}\n"
        *lines, call = record["program"].splitlines()
        assert "\n".join(lines) in record["problem"]
        assert call in record["question"]


@pytest.mark.parametrize("domain", LINKS)
def test_a_search_finds_the_route_and_no_other(domain):
    given, link, goal = LINKS[domain]
    for record in records(domain):
        context, onward = record["problem"].partition("\n")[0], {}
        for start, end in re.findall(link, context):
            onward.setdefault(start, []).append(end)
        routes = [re.findall(given, context)]
        for route in routes:
            routes += [[*route, end] for end in onward.get(route[-1], ())]
        found = [", ".join(one) for one in routes if one[-1] == re.search(goal, record["question"])[1]]
        assert found == [record["answer"]]


@pytest.mark.parametrize("domain", AMOUNTS)
def test_substitution_gives_the_answer(domain):
    sentence, question = AMOUNTS[domain]
    for record in records(domain):
        said = filter(None, (re.fullmatch(sentence, one["text"]) for one in record["premises"]))
        about, name, total = {one["who"]: one for one in said}, re.search(question, record["question"])[1], 0
        while name:
            total += int(about[name]["n"]) * (-1 if about[name]["how"] in ("weniger", "少なく") else 1)
            name = about[name]["than"]
        assert total == record["answer"]


def all_text(domain):
    for remedy in REMEDIES:
        for experiment, protocols in (("stepwise", ("score", "continue", "ask")), ("chain", ("free",))):
            arm = Arm(
                experiment=experiment, n=1, domain=domain, remedy=remedy, conditions=("negation", "overlap")
            )
            for trial in trials_of(arm, 0):
                for request in (one for protocol in protocols for one in known_requests(trial, protocol)):
                    yield from (
                        *request.prompt[:3],
                        *getattr(request, "candidates", ()),
                        *getattr(request, "stop", ()),
                    )


def test_no_english_is_left_in_a_translated_prompt():
    english, german, japanese = (
        set(re.findall(r"[^\W\d]+", " ".join(all_text(domain))))
        for domain in ("apples", "apples-de", "apples-ja")
    )
    assert {word.lower() for word in english & german} <= {"in", "yvonne", "edith", "vera"}
    assert not re.search("[A-Za-z]", "".join(japanese))


@pytest.mark.parametrize("domain", NEW)
def test_it_is_sound(domain):
    found = astray.check(domain)
    assert found.sound, str(found)
    assert len(found.checks) == 4


def when_its_reference_is_there(problem):
    """Another order in which a program runs."""
    done, waiting = {None: None}, list(problem.premises)
    while waiting:
        waiting.remove(ready := next(one for one in waiting if one.reference in done))
        done[ready.subject] = ready
    return problem._replace(premises=tuple(done.values())[1:])


def faults(**changes):
    astray.register_domain("mine", replace(CODE, question="What is {goal} at the end?", **changes))
    return {one.name: one.detail for one in astray.check("mine").checks if not one.passed}


def test_any_order_that_runs_is_not_enough_for_code():
    assert list(faults(arrange=when_its_reference_is_there)) == ["no surface leak"]


def test_an_order_that_follows_the_goal_is_a_leak():
    def path_first(problem):
        path = [problem.premises[step] for step in problem.solution()]
        return problem._replace(premises=(*path, *(one for one in problem.premises if one not in path)))

    assert "ignore the goal" in faults(arrange=path_first)["no surface leak"]
    assert "must give the problem" in faults(arrange=lambda problem: problem.premises)["unique solutions"]


def test_a_relative_that_is_also_a_name_is_a_fault():
    names = [*CODE.names[:20], *(f"{name}_max" for name in CODE.names[:20])]
    assert "unique solutions" in faults(names=names, arrange=None)


def test_wordings_that_cannot_be_told_apart_are_a_fault():
    found = faults(premises=CODE.premises | {"fewer": CODE.premises["more"]})
    assert "reads as another premise" in found["unique solutions"]


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"premises": {"link": "{reference} to {subject}"}}, "must word given and link"),
        ({"premises": CODE.premises | {"more": "{subject} += {amount}"}}, "each wording of more"),
        ({"question": "What is {subject}?"}, "the question must be one line that holds {goal}"),
        ({"step": "{subject} follows, since {premise}."}, "the step before"),
        ({"step": "From {reference} on."}, "must hold {premise}"),
        ({"denials": {"more": "{subject} != {reference} + {amount}"}}, "denials must have one for each"),
        ({"phrases": {"kontext": "K:"}}, "phrases has no 'kontext'"),
        ({"names": "abcdefghijklmnopqrstuvwxyz"}, "names must be a list"),
        ({"names": ["a", "A", *CODE.names]}, "no name may come twice"),
        ({}, "the question must differ"),
    ],
)
def test_bad_templates_are_refused(changes, words):
    with pytest.raises(astray.UsageError, match=re.escape(words)):
        astray.register_domain("mine", replace(CODE, **changes))


def test_a_cue_without_words_is_left_out_unless_it_was_asked_for():
    assert {one["condition"] for one in astray.generate("chain", n=1, domain="code")} == {
        "base",
        "overlap",
        "position",
    }
    with pytest.raises(astray.UsageError, match=r"code.*negative"):
        astray.generate("chain", domain="code", conditions="negative")
