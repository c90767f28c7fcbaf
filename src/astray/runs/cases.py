"""One trial in full, for a person to look at: its prompt, its reply, and both paths through its premises.

All is taken from what was saved, so a plugin's domain or cue need not be loaded.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

from astray.experiments.twins import Twin
from astray.models.base import PRUNED_PROBABILITY
from astray.observations import LOST, WHOLE, Observation, Outcome, Seen, Solved
from astray.reading.files.outputs import Output
from astray.runs.format_1 import links_in
from astray.runs.manifest import Manifest
from astray.runs.problems import problem_of
from astray.task import prompts, text
from astray.task.domains import topic_named
from astray.task.phrases import Phrases
from astray.task.problem import Answer, Problem
from astray.task.remedies import REMEDIES, Remedy
from astray.task.words import WordProblem
from astray.trials.picks import probabilities_in
from astray.trials.protocols import FREE, protocol_of
from astray.trials.records import record_of
from astray.trials.replies import Reply

LONGEST = 8_000


class Node(NamedTuple):
    """A premise. In a word problem it has no subject, and there is no graph."""

    text: str
    role: str
    subject: str = ""
    parent: int | None = None
    """The premise that it continues from."""


class Case(NamedTuple):
    id: str
    condition: str
    distance: int
    outcome: Outcome
    question: str
    nodes: list[Node]
    user: str
    texts: dict[str, str]
    """What came back, under a heading each."""
    preamble: str = ""
    prefill: str = ""
    forced: Sequence[int] = ()
    taken: Sequence[int | None] = ()
    """The model's own steps. None is an invented premise."""
    chances: Sequence[float] = ()
    """Each premise's probability, if the fork was scored."""
    bounded: Sequence[int] = ()
    """The premises that may have been pruned. Of these it is known only that they are improbable."""
    facts: Sequence[tuple[str, object]] = ()


def cut(words: str, longest: int = LONGEST) -> str:
    """The start and the end of a long text, around a mark."""
    if len(words) <= longest:
        return words
    tail = longest // 4
    return f"{words[: longest - tail]}\n[… {len(words) - longest:,} characters cut from this page …]\n{words[-tail:]}"


def saved_case(manifest: Manifest, record: dict[str, Any], reply: Reply, seen: Seen) -> Case:
    """From a line of `problems.jsonl` and a reply to it."""
    arm, preambles = manifest.settings.arms[record["arm"]], manifest.plans[record["arm"]].preambles
    protocol, remedy = protocol_of(arm, manifest.settings.protocol), REMEDIES[arm.remedy]
    problem = problem_of(record["structure"]) if "structure" in record else None
    sentences, roles = ([one[key] for one in record["premises"]] for key in ("text", "role"))
    if protocol != FREE:
        # The record marks the distractors of all its forks.
        others = ["filler" if role == "distractor" else role for role in roles]
        roles = ["distractor" if i in (reply.distractors or ()) else role for i, role in enumerate(others)]
    graph = problem if isinstance(problem, Problem) else None
    domain = topic_named(graph.topic if graph else "apples")
    posed = domain.posed(sentences, record["question"], question_first=remedy.question_first)
    said = {"Search": reply.search, "Reasoning": reply.reasoning, "Reply": reply.text, "Error": reply.error}
    case = Case(
        reply.id,
        reply.condition,
        reply.distance or WHOLE,
        seen.outcome,
        record["question"],
        _nodes(sentences, roles, problem),
        f"{posed}\n{domain.words.answer}",
        {name: cut(words) for name, words in said.items() if words is not None},
        preambles[record["index"] % len(preambles)],
        facts=[("finish reason", reply.finish_reason), ("repeat", reply.repeat if arm.repeats > 1 else None)],
    )
    if isinstance(seen, Solved):
        return case if reply.lost else _solved(case, seen, record["answer"])
    forced = next(fork["forced"] for fork in record["forks"] if fork["distance"] == reply.distance)
    return _picked(_prompted(case, forced, reply, protocol, remedy, domain.words), reply, seen)


def graded_case(output: Output, seen: Solved, posed: str, reply: str) -> Case:
    """From a row of a file that `grade` read."""
    problem, nodes = output.problem, []
    if isinstance(problem, Problem):
        roles = [one["role"] for one in record_of(Twin("", "", problem))["premises"]]
        nodes = _nodes(text.sentences(problem.premises, problem.topic), roles, problem)
    question = text.question(problem) if isinstance(problem, Problem) else cut(problem.question)
    name, said = (
        f"line {output.row.line}",
        {"Reasoning": cut(output.apart.reasoning)} if output.apart.reasoning else {},
    )
    case = Case(
        name, seen.condition, WHOLE, seen.outcome, question, nodes, cut(posed), said | {"Reply": cut(reply)}
    )
    return _solved(case, seen, output.right_answer)


def _nodes(
    sentences: Sequence[str], roles: Sequence[str], problem: Problem | WordProblem | None
) -> list[Node]:
    if isinstance(problem, WordProblem):
        return [Node(cut(sentence), role) for sentence, role in zip(sentences, roles, strict=True)]
    links = [(one.subject, one.reference) for one in problem.premises] if problem else links_in(sentences)
    # A denial may share its subject with a premise on the path, which is the one to continue from.
    order = sorted(range(len(links)), key=lambda index: roles[index] == "solution")
    defining = {links[index][0]: index for index in order}
    return [
        Node(sentence, role, subject, defining.get(reference or ""))
        for sentence, role, (subject, reference) in zip(sentences, roles, links, strict=True)
    ]


def _prompted(case: Case, forced: str, reply: Reply, protocol: str, remedy: Remedy, words: Phrases) -> Case:
    steps = forced[: forced.rfind("\n") + 1]
    if protocol == "ask":
        return case._replace(user=prompts.asking_for_a_step(case.user, steps, remedy, words))
    if remedy.searches and reply.text is None and reply.logprobs is None:
        return case._replace(prefill=words.search)  # It got no further than the search.
    searched = "" if reply.search is None else f"{words.search}{cut(reply.search)}\n"
    return case._replace(prefill=searched + (forced if protocol == "score" else steps))


def _picked(case: Case, reply: Reply, seen: Observation) -> Case:
    assert reply.right is not None
    forced: list[int] = []
    step = case.nodes[reply.right].parent
    while step is not None and step not in forced:
        forced.insert(0, step)
        step = case.nodes[step].parent
    cued = None if reply.cued is None else case.nodes[reply.cued].subject
    chances, at_fork = (
        probabilities_in(reply),
        (reply.right, *(reply.distractors or ()), *(reply.also_right or ())),
    )
    return case._replace(
        forced=forced,
        facts=[*case.facts, ("the distractor that takes the cue", cued)],
        taken=[] if seen.outcome in LOST else [seen.pick],
        chances=[float(f"{chance:.4g}") for chance in chances],
        bounded=[i for i, chance in enumerate(chances) if chance <= PRUNED_PROBABILITY and i not in at_fork],
    )


def _solved(case: Case, seen: Solved, answer: Answer | None) -> Case:
    return case._replace(
        taken=seen.picks, facts=[("model's answer", seen.answer), ("right answer", answer), *case.facts]
    )
