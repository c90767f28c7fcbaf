"""The page's explorer, which shows single trials in full.

In order, this builds the case of one trial, draws a sample of the trials, and writes that sample as the data that
`templates/scripts/explorer.js` shows.
"""

import heapq
import json
import math
import zlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import lru_cache, partial
from itertools import accumulate, chain, count, islice, pairwise, product, repeat
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar

import numpy as np

from astray.analysis.findings import Finding
from astray.errors import UsageError
from astray.experiments.base import Twin
from astray.experiments.observing import commitment_of, probabilities_in
from astray.experiments.records import record_of
from astray.experiments.trials import FREE, Reply, protocol_of
from astray.models.base import PRUNED_PROBABILITY, Prompt
from astray.models.thinking import has_thinking, is_inseparable, thinking_in, without_thinking
from astray.observations import (
    LOST,
    OUTCOMES,
    THOUGHT,
    WHOLE,
    ForkObservation,
    Observation,
    Outcome,
    SolutionObservation,
    Thought,
)
from astray.reading.calls import read_episode
from astray.reading.commitment import Commitment, place_in_reply
from astray.reading.solutions import line_of_pick, line_of_wrong_turn
from astray.reading.thinking import Span, place_of_first_wrong
from astray.reporting.calls import FAILURES
from astray.reporting.content import row_names
from astray.runs.manifest import Manifest
from astray.runs.migration import links_in
from astray.runs.problem_lines import problem_of
from astray.runs.problems import ProblemFile, not_intact
from astray.runs.run import trials_in
from astray.stats.panel import cell_of
from astray.task import text
from astray.task.domain import Phrases
from astray.task.domains import topic_named
from astray.task.domains.tools import place_of, task_of, tool_of, tools_of, turns_before
from astray.task.heuristics import BASE
from astray.task.problem import Answer, Fork, Problem, WordProblem
from astray.task.text import REMEDIES, Remedy
from astray.tool_use import Turn

if TYPE_CHECKING:
    from astray.grading.outputs import GradedReply

LONGEST_TEXT = 8_000
_MOST_CALLS = 500
_ASTRAY = ("distractor", "other")


class Node(NamedTuple):
    """This is a premise. In a word problem it has no subject, and there is no graph."""

    text: str
    role: str
    subject: str = ""
    parent: int | None = None
    """It continues from the premise at this place."""


class Call(NamedTuple):
    turn: int
    words: str
    result: str
    use: str
    """This says whether the call was needed, or how it was wasted. It is empty at a fork."""


class Mark(NamedTuple):
    """These are some words of the text under one of a case's headings."""

    heading: str
    start: int
    end: int


class Case(NamedTuple):
    """This is one trial in full, for a person to look at: its prompt, its reply, and both paths through its premises.

    All is taken from what was saved, so a plugin's domain or cue need not be loaded.
    """

    id: str
    condition: str
    distance: int
    outcome: Outcome
    question: str
    nodes: list[Node]
    user: str
    texts: dict[str, str]
    """These came back from the model, under a heading each."""
    preamble: str = ""
    prefill: str = ""
    forced: Sequence[int] = ()
    taken: Sequence[int | None] = ()
    """These are the model's own steps. None is an invented premise."""
    chances: Sequence[float] = ()
    """If the fork was scored, these are the probabilities of the premises."""
    bounded: Sequence[int] = ()
    """These premises may have been pruned. Of them it is known only that they are improbable."""
    facts: Sequence[tuple[str, object]] = ()
    right: Sequence[int] = ()
    """At a fork, this is the right next step. Where routes join, there may be several."""
    wrong_line: int | None = None
    """The reply takes its wrong turn in this line, counted from 0."""
    twins: str = ""
    """This key is the same for one question under each condition."""
    repeat: int = 0
    calls: Sequence[Call] = ()
    """These are all calls of a model with tools, in their order."""
    first_call: str = ""
    """At a fork, this says what kind the first call was, unless the outcome does."""
    first_wrong: bool = False
    """This says whether the statistics count the thinking as working on a wrong branch first."""
    wrong_thought: Sequence[Mark] = ()
    """These words show that. There are several marks only if the words run on from one text into the next."""


def abridged(words: str, longest: int = LONGEST_TEXT) -> str:
    """Return the start and the end of a long text, around a mark."""
    if len(words) <= longest:
        return words
    tail = longest // 4
    return f"{words[: longest - tail]}\n[… {len(words) - longest:,} characters cut from this page …]\n{words[-tail:]}"


def saved_case(manifest: Manifest, record: dict[str, Any], reply: Reply, seen: Observation) -> Case:
    """Return the case of a line of `problems.jsonl` and a reply to it."""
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
    texts = {
        "Search": reply.search,
        **_thinking_and_reply(reply.reasoning, reply.text),
        "Error": reply.error or reply.gave_up,
    }
    case = Case(
        reply.id,
        reply.condition,
        reply.distance or WHOLE,
        seen.outcome,
        record["question"],
        _nodes(sentences, roles, problem),
        f"{posed}\n{domain.words.answer}",
        {name: words for name, words in texts.items() if words is not None},
        preambles[arm.example_set(record["index"], len(preambles))],
        facts=[
            ("finish reason", reply.finish_reason),
            ("repeat", reply.repeat if arm.repeats > 1 else None),
            *_facts_of_thinking(seen.thought),
        ],
        twins=f"{reply.id}/{reply.distance}/{reply.repeat}",
        repeat=reply.repeat,
    )
    if graph and reply.has_tools:
        return _with_abridged_texts(_with_calls(case, graph, reply, seen))
    if graph and seen.thought and seen.thought.first_wrong == 1:
        commitment = None if protocol in (FREE, "score") else commitment_of(reply, graph, protocol)
        case = _with_wrong_thought(case, graph, seen.thought, commitment)
    if isinstance(seen, SolutionObservation):
        return (
            _with_abridged_texts(case)
            if reply.lost
            else _with_solution(case, seen, record["answer"], problem)
        )
    forced = next(fork["forced"] for fork in record["forks"] if fork["distance"] == reply.distance)
    phrases = domain.words._replace(**manifest.plans[record["arm"]].asking)
    case = _with_pick(_with_prompt(case, forced, reply, protocol, remedy, phrases, graph), reply, seen)
    if graph and "Reply" in case.texts and seen.outcome in _ASTRAY and not reply.direct:
        history = graph.solution()[: -case.distance]
        line = line_of_pick(case.texts["Reply"], graph, history, skip_repeats=protocol == "ask")
        return _with_abridged_texts(case, line)
    return _with_abridged_texts(case)


def _with_calls(case: Case, problem: Problem, reply: Reply, seen: Observation) -> Case:
    """Return the case with its tools, and with the calls that were made."""
    turns, premises = reply.turns or [], problem.premises
    nodes = [
        node._replace(subject=tool_of(premise).name if premise.reference else f"{premise.subject}_id")
        for node, premise in zip(case.nodes, premises, strict=True)
    ]
    made = [(number, call) for number, turn in enumerate(turns) for call in turn.calls][:_MOST_CALLS]
    results, uses, given = [result for turn in turns for result in turn.results], [], tuple[Turn, ...]()
    if isinstance(seen, SolutionObservation):
        uses = [call.use for call in read_episode(turns, "", problem).calls]
        case = case._replace(taken=seen.picks, facts=[("right answer", text.answer(problem)), *case.facts])
    else:
        case, given = _with_pick(case, reply, seen), turns_before(problem, problem.forks([seen.distance])[0])
        if made:
            case = case._replace(taken=[place_of(problem, call) for _, call in made])
        case = case._replace(first_call=FAILURES[seen.call] if seen.outcome == "other" and seen.call else "")
    calls = [
        Call(number + 1, abridged(str(call), 300), result, use)
        for (number, call), result, use in zip(
            made, chain(results, repeat("")), chain(uses, repeat("")), strict=False
        )
    ]
    asked = Prompt("", task_of(problem), tools=tools_of(problem), turns=given)
    texts = {heading: words for heading, words in case.texts.items() if words}
    return case._replace(nodes=nodes, user=asked.plain.rstrip(), calls=calls, texts=texts)


def graded_case(output: "GradedReply", seen: SolutionObservation, posed: str, reply: str) -> Case:
    """Return the case of a row that `grade` read."""
    problem, nodes = output.problem, []
    if isinstance(problem, Problem):
        roles = [one["role"] for one in record_of(Twin("", "", problem))["premises"]]
        nodes = _nodes(text.sentences(problem.premises, problem.topic), roles, problem)
    question = text.question(problem) if isinstance(problem, Problem) else abridged(problem.question)
    name = f"line {output.row.line}" + (
        f" ({abridged(str(given), 200)})" if (given := output.row.get("id")) else ""
    )
    parts = _thinking_and_reply(output.thinking.reasoning, reply)
    texts = {heading: words for heading, words in parts.items() if words is not None}
    case = Case(name, seen.condition, WHOLE, seen.outcome, question, nodes, abridged(posed), texts)
    case = case._replace(facts=_facts_of_thinking(seen.thought), twins=str(seen.problem))
    if isinstance(problem, Problem) and seen.thought and seen.thought.first_wrong == 1:
        case = _with_wrong_thought(case, problem, seen.thought, None)
    return _with_solution(case, seen, output.right_answer, problem)


def _thinking_and_reply(apart: str | None, reply: str | None) -> dict[str, str | None]:
    """Return both under their headings. Thinking comes apart from the reply, or in a block of it."""
    if not reply or not has_thinking(reply) or is_inseparable(reply):
        return {"Thinking": apart or None, "Reply": reply}
    thinking = "\n".join(filter(None, [apart, thinking_in(reply)]))
    return {"Thinking": thinking, "Reply": without_thinking(reply)[0].strip()}


def _with_wrong_thought(
    case: Case, problem: Problem, thought: Thought, commitment: Commitment | None
) -> Case:
    """Return the case with a mark on the words in which its thinking first works on a wrong branch."""
    [fork], reply = problem.forks([thought.distance]), case.texts.get("Reply", "")
    search = commitment.search if commitment else ""
    # These are the parts that `observe_thought` reads as one text, in its order.
    parts = [
        ("Thinking", case.texts.get("Thinking", "")),
        ("Reply", thinking_in(reply) if is_inseparable(reply) else ""),
        ("Search", case.texts.get("Search", "")),
        ("Reply", search),
    ]
    starts = [0, *accumulate(len(words) + 1 for _, words in parts[:-1])]
    span = place_of_first_wrong("\n".join(words for _, words in parts), problem, fork)
    if span is None and commitment:
        # The statistics then rest on a step that the reply tries before the one that it commits to.
        tries = zip(commitment.tried, commitment.tried_at, strict=True)
        wrong = (place for premise, place in tries if premise in fork.distractors)
        span = next(((starts[-1] + start, starts[-1] + end) for start, end in wrong), None)
    marks = []
    for (heading, words), offset in zip(parts, starts, strict=True):
        start, end = (min(max(place - offset, 0), len(words)) for place in span or (0, 0))
        if start == end:
            continue
        if offset == starts[-1]:
            marks.append(Mark(heading, *place_in_reply(reply, search, (start, end), problem, fork)))
        else:
            before = case.texts[heading].index(words)
            marks.append(Mark(heading, before + start, before + end))
    return case._replace(first_wrong=True, wrong_thought=marks)


def _facts_of_thinking(thought: Thought | None) -> list[tuple[str, object]]:
    if thought is None or thought.source not in THOUGHT:
        return []
    return [
        ("thinking", {"summary": "only a summary", "hidden": "hidden"}.get(thought.source)),
        ("thinking tokens", None if math.isnan(thought.tokens) else int(thought.tokens)),
        ("first branch in the thinking", {0.0: "right", 1.0: "wrong"}.get(thought.first_wrong)),
        ("backed up", {0.0: "no", 1.0: "yes"}.get(thought.backtracked)),
    ]


def _nodes(
    sentences: Sequence[str], roles: Sequence[str], problem: Problem | WordProblem | None
) -> list[Node]:
    if isinstance(problem, WordProblem):
        return [Node(abridged(sentence), role) for sentence, role in zip(sentences, roles, strict=True)]
    links = [(one.subject, one.reference) for one in problem.premises] if problem else links_in(sentences)
    # A denial may share its subject with a premise on the path, which is the one to continue from.
    order = sorted(range(len(links)), key=lambda index: roles[index] == "solution")
    defining = {links[index][0]: index for index in order}
    return [
        Node(sentence, role, subject, defining.get(reference or ""))
        for sentence, role, (subject, reference) in zip(sentences, roles, links, strict=True)
    ]


def _with_prompt(
    case: Case,
    forced: str,
    reply: Reply,
    protocol: str,
    remedy: Remedy,
    words: Phrases,
    graph: Problem | None,
) -> Case:
    steps = forced[: forced.rfind("\n") + 1]
    if reply.direct:
        assert graph is not None
        assert reply.right is not None
        request = text.direct_request(
            graph, Fork(case.distance, reply.right, tuple(reply.distractors or ())), words
        )
        case, forced = case._replace(user=f"{case.user}\n{steps}{request}"), words.direct_reply
        if protocol == "ask":
            return case
        steps = forced
    if protocol == "ask":
        assert graph is not None  # Only scored problems were ever saved without their graph.
        given = text.given_line(graph)
        return case._replace(user=text.asking_for_a_step(case.user, steps, remedy, words, given))
    if remedy.searches and reply.text is None and reply.logprobs is None:
        return case._replace(prefill=words.search)  # It got no further than the search.
    searched = "" if reply.search is None else f"{words.search}{abridged(reply.search)}\n"
    return case._replace(prefill=searched + (forced if protocol == "score" else steps))


def _with_pick(case: Case, reply: Reply, seen: ForkObservation) -> Case:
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
        right=[reply.right, *(reply.also_right or ())],
        facts=[*case.facts, ("the distractor that takes the cue", cued)],
        taken=[] if seen.outcome in LOST else [seen.pick],
        chances=[float(f"{chance:.4g}") for chance in chances],
        bounded=[i for i, chance in enumerate(chances) if chance <= PRUNED_PROBABILITY and i not in at_fork],
    )


def _with_solution(
    case: Case, seen: SolutionObservation, answer: Answer | None, problem: Problem | WordProblem | None
) -> Case:
    facts = [("model's answer", seen.answer), ("right answer", answer), *case.facts]
    astray = seen.outcome in _ASTRAY
    line = line_of_wrong_turn(case.texts.get("Reply", ""), problem) if problem and astray else None
    return _with_abridged_texts(case._replace(taken=seen.picks, facts=facts), line)


def _with_abridged_texts(case: Case, wrong_line: int | None = None) -> Case:
    """Return the case with its texts cut to size. The line of a wrong turn and the marked words are kept."""
    texts, marks = {}, []
    for heading, words in case.texts.items():
        spans = [(mark.start, mark.end) for mark in case.wrong_thought if mark.heading == heading]
        line = _span_of_line(words, wrong_line) if heading == "Reply" and wrong_line is not None else None
        texts[heading], moved = _abridged_around(words, [*spans, line] if line else spans)
        marks += [Mark(heading, moved[start], moved[end]) for start, end in spans]
        if line:
            wrong_line = texts[heading].count("\n", 0, moved[line[0]])
    return case._replace(texts=texts, wrong_line=wrong_line, wrong_thought=marks)


def _span_of_line(words: str, line: int) -> Span:
    lines = words.split("\n")
    start = sum(len(one) + 1 for one in lines[:line])
    return start, start + len(lines[line])


def _abridged_around(words: str, spans: Sequence[Span]) -> tuple[str, dict[int, int]]:
    """Return a text that is cut to size within the spans and between them, and the new place of each end of a span."""
    places = sorted({0, len(words), *chain.from_iterable(spans)})
    pieces = [words[start:end] for start, end in pairwise(places)]
    if len(words) > LONGEST_TEXT:
        pieces = [abridged(piece, LONGEST_TEXT // len(pieces)) for piece in pieces]
    return "".join(pieces), dict(zip(places, accumulate(map(len, pieces), initial=0), strict=True))


MOST_DRAWS = 500
SEED = 0
_MOST_TWINS = 20
_FEWEST_BYTES_A_PREMISE = 50

T = TypeVar("T")


class Sample(NamedTuple):
    cases: list[tuple[int, Case]]
    """Each case comes with its finding's place. Any first part of them is as evenly spread as the whole."""
    faults: Sequence[str] = ()


class _Draw(NamedTuple):
    place: int
    problem: int
    kind: tuple[str, int, Outcome]
    nth: int
    """This is its place among the problem's trials of that condition, distance and outcome."""


def sample_of(runs: Sequence[Sequence[Finding]]) -> Sample:
    """Return a seeded sample of trials, in which every run, outcome and cell takes turns.

    The draws come from the counts, so only the lines of the drawn problems are parsed.
    """
    findings = [finding for run in runs for finding in run]
    draws = list(islice(_in_turn(_draws(place, one) for place, one in enumerate(findings)), MOST_DRAWS))
    cases: dict[_Draw, list[Case]] = {}
    faults = []
    for folder in dict.fromkeys(findings[draw.place].folder for draw in draws):
        try:
            cases |= _read_cases([draw for draw in draws if findings[draw.place].folder == folder], findings)
        except UsageError as error:
            faults.append(str(error))
    once = {
        (draw.place, case.twins, case.condition): (draw.place, case)
        for draw in draws
        for case in cases.get(draw, ())
    }
    return Sample(list(once.values()), faults)


def _draws(place: int, finding: Finding) -> Iterator[_Draw]:
    panel = finding.panel
    order = np.random.default_rng(SEED).permutation(len(panel.problems))

    def of_kind(condition: str, distance: int, outcome: Outcome) -> Iterator[_Draw]:
        counts = panel.column(outcome, condition, distance)
        for at in order[counts[order] > 0]:
            for nth in range(int(counts[at])):
                yield _Draw(place, panel.problems[at], (condition, distance, outcome), nth)

    cells = list(product(panel.distances[::-1], panel.conditions))
    return _in_turn(
        [_in_turn([of_kind(name, distance, outcome) for distance, name in cells]) for outcome in OUTCOMES]
    )


def _read_cases(draws: Sequence[_Draw], findings: Sequence[Finding]) -> dict[_Draw, list[Case]]:
    """The cases of one run: for each draw its own, and then its twins'."""
    folder, manifest = findings[draws[0].place].folder, findings[draws[0].place].manifest
    units = {draw: (findings[draw.place].place, draw.problem) for draw in draws}
    problems = ProblemFile(folder, manifest)
    records, trials = lru_cache(1)(problems.records), trials_in(problems, manifest, set(units.values()))
    made: dict[tuple[object, ...], Case] = {}

    def case_of(unit: tuple[int, int], reply: Reply, seen: Observation) -> Case:
        if (key := (unit, reply.condition, _question(reply))) not in made:
            if (record := records(*unit).get((reply.id, reply.condition))) is None:
                raise not_intact(folder)
            made[key] = saved_case(manifest, record, reply, seen)
        return made[key]

    def kind_of(seen: Observation, finding: Finding) -> tuple[str, int, Outcome]:
        condition = BASE if finding.follows_up else cell_of(seen.condition, finding.panel.conditions)
        return condition, seen.distance, seen.outcome

    cases = {}
    for draw, unit in units.items():
        # Deep contexts soon fill the page, and more of them would only fill the memory.
        if sum(len(case.nodes) for case in made.values()) * _FEWEST_BYTES_A_PREMISE > MOST_BYTES:
            break
        replies = [one for one in trials[unit] if kind_of(one[1], findings[draw.place]) == draw.kind]
        # A run that is still going may have answered a failed trial since it was counted.
        for drawn, own in replies[draw.nth : draw.nth + 1]:
            twins = [
                one for one in trials[unit] if _question(one[0]) == _question(drawn) and one[0] is not drawn
            ]
            cases[draw] = [case_of(unit, *one) for one in [(drawn, own), *twins]]
    return cases


def _question(reply: Reply) -> tuple[object, ...]:
    return reply.id, reply.distance, reply.repeat


def _in_turn(groups: Iterable[Iterable[T]]) -> Iterator[T]:
    """Yield the first of each group, then the second of each, and so on."""
    left = [iter(group) for group in groups]
    while left:
        going, left = left, []
        for group in going:
            for one in islice(group, 1):
                left.append(group)
                yield one


class _Kept(NamedTuple):
    rank: tuple[int, int]
    """The highest are kept. Twins share its first part, so that they tend to be kept together."""
    problem: int
    case: Callable[[], Case]


class Reservoir:
    """This takes the same kind of sample from the rows of a graded file, as they pass."""

    def __init__(self) -> None:
        self._kept: dict[str, dict[Outcome, dict[str, list[_Kept]]]] = {}
        self._offered = count()

    def offer(self, output: "GradedReply", seen: SolutionObservation, model: str) -> None:
        outcomes = self._kept.setdefault(model, {outcome: {} for outcome in OUTCOMES})
        kept = outcomes[seen.outcome].setdefault(seen.condition, [])
        rank = zlib.crc32(f"{SEED}/{seen.problem}".encode()), -next(self._offered)
        if len(kept) == MOST_DRAWS and rank < kept[0].rank:
            return
        # Finding the line of a wrong turn takes time, so it waits for the sample, unless the row is large.
        case = partial(graded_case, output, seen, output.posed, output.reply)
        made = (
            case()
            if len(output.posed) + len(output.reply) + len(output.thinking.reasoning or "") > LONGEST_TEXT
            else None
        )
        one = _Kept(rank, seen.problem, case if made is None else lambda: made)
        (heapq.heapreplace if len(kept) == MOST_DRAWS else heapq.heappush)(kept, one)

    def sample(self, models: Sequence[str]) -> Sample:
        """Return the sample. `models` are in the order of their findings."""

        def of_model(place: int, model: str) -> Iterator[list[tuple[int, _Kept]]]:
            kinds = [
                [sorted(one, reverse=True) for one in own.values()] for own in self._kept[model].values()
            ]
            twins: dict[int, list[_Kept]] = {}
            for one in chain.from_iterable(chain.from_iterable(kinds)):
                twins.setdefault(one.problem, []).append(one)
            for one in _in_turn(map(_in_turn, kinds)):
                yield [(place, row) for row in (one, *twins[one.problem][:_MOST_TWINS])]

        draws = islice(_in_turn(of_model(*one) for one in enumerate(models)), MOST_DRAWS)
        once = {row.rank: (place, row) for draw in draws for place, row in draw}
        return Sample([(place, row.case()) for place, row in once.values()])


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
            "wrong_thought": [_in_utf16(mark, case.texts[mark.heading]) for mark in case.wrong_thought],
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


def _in_utf16(mark: Mark, words: str) -> Mark:
    """Return the mark as JavaScript counts, for which a character such as an emoji is two."""
    start, end = (len(words[:at].encode("utf-16-le", "surrogatepass")) // 2 for at in (mark.start, mark.end))
    return Mark(mark.heading, start, end)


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
