"""A trial puts one twin to a model. This module makes its requests, asks them, and fills in its `Reply`.

At a fork, the protocol `score` takes each premise's probability, `continue` forces the steps so far and lets
the model write on, and `ask` requests the next step in words. Under `free`, the model writes a whole solution.
With tools, `score` takes each tool's probability, `ask` takes the first calls, and `free` plays a whole episode.
"""

import hashlib
import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Annotated, Any, Literal, NamedTuple

from pydantic import BaseModel, ConfigDict, Field

from astray.experiments.base import Arm, Twin, WordTwin
from astray.experiments.episodes import TURNS_A_TOOL, Opening, play, turn_of
from astray.models.base import GenerateRequest, Model, Prompt, Request, Sampling, ScoreRequest
from astray.observations import Outcome
from astray.task import text
from astray.task.domain import Phrases
from astray.task.domains.tools import task_of, tool_of, tools_of, turns_before
from astray.task.heuristics import DIRECT
from astray.task.problem import Fork, Problem
from astray.task.text import REMEDIES, Remedy
from astray.tool_use import Turn

Key = tuple[str, str, int, int]
"""The id, condition, distance and repeat tell the trials of one problem apart."""
LogProbability = Annotated[float, Field(allow_inf_nan=False, le=0.01)]
"""Rounding in a server may take a certain token a little over zero."""


class Reply(BaseModel):
    """A reply is what a model gave for one trial, as it is saved.

    It holds the trial's fork too, so that scores can be analysed without reading the problems.
    """

    model_config = ConfigDict(extra="forbid")

    id: str
    condition: str
    distance: int | None = None
    repeat: int = 0
    right: int | None = None
    distractors: list[int] | None = None
    cued: int | None = None
    """This one distractor takes the cue, where the others stay plain."""
    also_right: list[int] | None = None
    """Where several routes lead to the goal, these other premises of the fork are on one."""
    direct: bool = False
    """Whether the model was asked which subject is needed, and not for a step."""
    has_tools: bool = False
    turns: list[Turn] | None = None
    """These are the turns of a model with tools. `text` is that of the last."""
    gave_up: str | None = None
    """An agent had made calls, and then raised or timed out in this way. The episode is unsolved, and is not lost."""
    search: str | None = None
    """This is the model's own backward search, under that remedy."""
    text: str | None = None
    finish_reason: Literal["stop", "length", "refused", "restarted"] | None = None
    verbs: list[str] | None = None
    logprobs: list[LogProbability] | None = None
    """These are in nats. Each premise, in context order, has one for each of the forms that `verbs` lists."""
    reasoning: str | None = None
    """The service sent this thinking apart from the text."""
    summarised: bool = False
    """Whether `reasoning` is the service's summary, and not the thinking itself."""
    thinking_tokens: Annotated[int, Field(ge=0, lt=2**63)] | None = None
    """These were counted or billed. Zero proves that there was no thinking, and None means that it is unknown."""
    served: str | None = None
    """The service reported this name for its model."""
    provider: str | None = None
    """A router passed the request on to this provider."""
    refusal: str | None = None
    """The service gave this reason for refusing."""
    sent: dict[str, Any] | None = None
    """The request to a remote model had these settings."""
    error: str | None = None
    """This says why the trial failed. A resumed run asks it again."""

    @property
    def key(self) -> Key:
        return self.id, self.condition, self.distance or 0, self.repeat

    @property
    def lost(self) -> Outcome | None:
        """This says why there is nothing to read, or is None if there is something."""
        if self.error is not None:
            return "failed"
        if self.finish_reason == "refused":
            return "refused"
        if self.finish_reason == "restarted":
            return "unreadable"
        if self.finish_reason == "length" and self.has_tools:
            return "truncated"
        if any(turn.calls for turn in self.turns or ()):
            return None
        if self.logprobs is not None or (self.text and not self.text.isspace()):
            return None
        if self.finish_reason == "length":
            return "truncated"
        return "empty"

    @property
    def asked_again(self) -> bool:
        """Whether a resumed run asks this trial again, because an outage or a filter may have passed."""
        return self.lost in ("failed", "refused", "empty")

    def keep(self, turns: Sequence[Turn]) -> None:
        """Take these turns, without what only their service needs."""
        self.turns = [replace(turn, native="") for turn in turns]


STEP_TOKENS = 256
"""By default, a reply at a fork may have this many tokens for every `STEP_PREMISES` premises of its problem."""
STEP_PREMISES = 16
SOLUTION_TOKENS = 512
_SEARCH_TOKENS_A_PREMISE = 12
_MANY_SCORES, _NEGLIGIBLE_NATS, _DECIMALS = 200, 5, 5
"""Among so many scores, one that lies so far below the best is stored with so many decimals."""
_NO_TOOL = -1000.0
"""This is the score of the given premise, which is no tool."""


class Repeat(NamedTuple):
    """This says which of a trial's samples is meant, and how it is drawn."""

    number: int = 0
    temperature: float | None = None

    def sampling(self, twin: Twin | WordTwin, distance: int = 0) -> Sampling | None:
        """Return how to sample, or None for greedy. Each reply has its own seed, since a twin's id holds the run's."""
        if not self.temperature:
            return None
        digest = hashlib.sha256(f"{twin.id}/{twin.condition}/{distance}/{self.number}".encode()).digest()
        return Sampling(self.temperature, int.from_bytes(digest[:4]) >> 1)


class ForkTrial(NamedTuple):
    """This trial asks one twin at one fork."""

    twin: Twin
    fork: Fork
    preamble: str
    remedy: Remedy
    max_tokens: int
    repeat: Repeat = Repeat()
    direct: bool = False
    """Whether it asks which of the fork's subjects is needed, in place of a step."""
    asking: tuple[tuple[str, str], ...] = ()
    """Phrases in place of the domain's, for a run that began with other words."""
    system: str = ""

    @property
    def key(self) -> Key:
        return self.twin.id, self.twin.condition, self.fork.distance, self.repeat.number

    def blank(self) -> Reply:
        """Return a reply that names the trial and its fork, and has no answer yet."""
        twin, (distance, right, distractors) = self.twin, self.fork
        cued = next((index for index in distractors if twin.problem.premises[index].marked), None)
        return Reply(
            id=twin.id,
            condition=twin.condition,
            distance=distance,
            repeat=self.repeat.number,
            right=right,
            distractors=list(distractors),
            cued=cued,
            also_right=twin.problem.right_beside(right) or None,
            direct=self.direct,
        )

    @property
    def verbs(self) -> tuple[str, ...]:
        """These are the forms in the context. In the paper's sentences, each form is a verb."""
        if self.direct:
            return (text.direct_form(self.twin.problem.topic),)
        forms = text.forms(self.twin.problem.premises, self.twin.problem.topic)
        return tuple([form.removeprefix("{subject} ") for form in forms])

    def search_request(self) -> GenerateRequest:
        """Ask for a backward search. The limit has room for every premise, so that it says nothing of the path."""
        limit = _SEARCH_TOKENS_A_PREMISE * len(self.twin.problem.premises)
        return GenerateRequest(
            self._prompt(text.phrases_of(self.twin.problem).search, None),
            limit,
            ("\n",),
            self.repeat.sampling(self.twin),
        )

    def score_request(self, search: str | None = None) -> ScoreRequest:
        """Ask for the score of every premise in each form. Only those of the fork must be exact."""
        problem, (_, right, distractors) = self.twin.problem, self.fork
        at_fork = (right, *distractors, *problem.right_beside(right))
        if self.direct:
            forms, prompt = (
                text.direct_candidates(problem.premises, problem.topic),
                self._direct_prompt(search),
            )
        else:
            forms = text.candidates(problem.premises, problem.topic)
            prompt = self._prompt("".join(text.forced(problem, self.fork)), search)
        return ScoreRequest(
            prompt,
            tuple([candidate for group in forms for candidate in group]),
            tuple([group for index, group in enumerate(forms) if index not in at_fork]),
        )

    def scores_of_premises(self, scores: list[float]) -> list[float]:
        """Return the scores of `score_request` as a reply holds them."""
        return scores

    def continue_request(self, search: str | None = None) -> GenerateRequest:
        """Ask the model to go on from the right steps, which are forced as the start of its reply."""
        if self.direct:
            return self._step(self._direct_prompt(search))
        return self._step(self._prompt(text.forced(self.twin.problem, self.fork)[0], search))

    def ask_request(self) -> GenerateRequest:
        """Show the right steps in the user's turn, and ask for the next one."""
        if self.direct:
            return self._step(self._direct_prompt(None)._replace(prefill=""))
        user = text.next_step(self.twin.problem, self.fork, self.remedy, self._words)
        return self._step(Prompt(self.preamble, user, system=self.system))

    @property
    def _words(self) -> Phrases:
        return text.phrases_of(self.twin.problem)._replace(**dict(self.asking))

    def _direct_prompt(self, search: str | None) -> Prompt:
        user = text.direct_question(self.twin.problem, self.fork, self.remedy, self._words)
        return self._prompt(self._words.direct_reply, search)._replace(user=user)

    def _step(self, prompt: Prompt) -> GenerateRequest:
        """Ask for a step. Only a new problem stops the reply, so that a step which is taken back is seen to be."""
        stop = text.new_problem(self.twin.problem)
        return GenerateRequest(
            prompt, self.max_tokens, stop, self.repeat.sampling(self.twin, self.fork.distance)
        )

    def _prompt(self, forced: str, search: str | None) -> Prompt:
        searched = "" if search is None else f"{text.phrases_of(self.twin.problem).search}{search}\n"
        user = text.posed(self.twin.problem, self.remedy)
        return Prompt(self.preamble, user, searched + forced, system=self.system)


class CallTrial(ForkTrial):
    """This trial gives the model a twin's tools, and the right calls up to the fork."""

    def blank(self) -> Reply:
        return super().blank().model_copy(update={"has_tools": True})

    @property
    def verbs(self) -> tuple[str, ...]:
        return ("call",)

    def score_request(self, search: str | None = None) -> ScoreRequest:
        premises, prompt = self.twin.problem.premises, self.ask_request().prompt
        at_fork = {tool_of(premises[place]).name for place in (self.fork.right, *self.fork.distractors)}
        names = tuple([tool.name for tool in prompt.tools])
        return ScoreRequest(prompt, names, tuple([(name,) for name in names if name not in at_fork]))

    def scores_of_premises(self, scores: list[float]) -> list[float]:
        given = self.twin.problem.solution()[0]
        return [*scores[:given], _NO_TOOL, *scores[given:]]

    def ask_request(self) -> GenerateRequest:
        problem = self.twin.problem
        prompt = _with_tools(self.preamble, problem, self.system)._replace(
            turns=turns_before(problem, self.fork)
        )
        return GenerateRequest(
            prompt, self.max_tokens, (), self.repeat.sampling(self.twin, self.fork.distance)
        )


def _with_tools(preamble: str, problem: Problem, system: str) -> Prompt:
    return Prompt(preamble, task_of(problem), tools=tools_of(problem), system=system)


class SolutionTrial(NamedTuple):
    """This trial asks for one twin's whole solution."""

    twin: Twin | WordTwin
    request: GenerateRequest
    repeat: int = 0
    max_turns: int = 0
    """If the request has tools, the episode may have this many turns with calls."""

    @property
    def key(self) -> Key:
        return self.twin.id, self.twin.condition, 0, self.repeat

    @property
    def opening(self) -> Opening:
        assert isinstance(self.twin, Twin)
        return Opening(self.twin.problem, self.request, self.max_turns)

    def blank(self) -> Reply:
        twin, has_tools = self.twin, bool(self.request.prompt.tools)
        return Reply(id=twin.id, condition=twin.condition, repeat=self.repeat, has_tools=has_tools)


Trial = ForkTrial | SolutionTrial


def trials_of(arm: Arm, index: int) -> Sequence[Trial]:
    """Return every trial of one problem."""
    if not arm.free:
        return fork_trials(arm, index)
    if arm.has_episodes:
        return _episodes(arm, index)
    preamble, remedy, limit = arm.preamble(index), REMEDIES[arm.remedy], arm.max_tokens or SOLUTION_TOKENS
    posed = [
        (twin, Prompt(preamble, text.posed(twin.problem, remedy), system=arm.system))
        for twin in arm.twins(index)
    ]
    return [
        SolutionTrial(
            twin,
            GenerateRequest(prompt, limit, text.new_problem(twin.problem), repeat.sampling(twin)),
            repeat.number,
        )
        for twin, prompt in posed
        for repeat in _repeats(arm)
    ]


def _episodes(arm: Arm, index: int) -> list[SolutionTrial]:
    trials = []
    for twin in arm.twins(index):
        assert isinstance(twin, Twin)
        prompt = _with_tools(arm.preamble(index), twin.problem, arm.system)
        limit = arm.max_tokens or max(SOLUTION_TOKENS, step_limit(twin.problem))
        turns = arm.max_turns or TURNS_A_TOOL * len(prompt.tools)
        trials += [
            SolutionTrial(twin, GenerateRequest(prompt, limit, (), one.sampling(twin)), one.number, turns)
            for one in _repeats(arm)
        ]
    return trials


def fork_trials(arm: Arm, index: int) -> list[ForkTrial]:
    preamble, remedy = arm.preamble(index), REMEDIES[arm.remedy]
    kind = CallTrial if arm.has_tools else ForkTrial
    return [
        kind(
            twin,
            fork,
            preamble,
            remedy,
            arm.max_tokens or step_limit(twin.problem),
            repeat,
            direct=arm.question == "direct" or twin.condition == DIRECT,
            system=arm.system,
        )
        for twin in arm.twins(index)
        if isinstance(twin, Twin)
        for fork in twin.forks
        for repeat in _repeats(arm)
    ]


def step_limit(problem: Problem) -> int:
    """Leave room to walk one branch to its end, so that a reply is not cut before it can take the branch back."""
    return STEP_TOKENS * math.ceil(len(problem.premises) / STEP_PREMISES)


def _repeats(arm: Arm) -> list[Repeat]:
    return [Repeat(number, arm.temperature) for number in range(arm.repeats)]


FREE = "free"
"""Under this protocol the model writes a whole solution. The others ask at forks."""


def protocol_of(arm: Arm, protocol: str) -> str:
    return FREE if arm.free else protocol


def known_requests(trial: Trial, protocol: str) -> Iterator[Request]:
    """Yield the requests that can be checked before the run, because they depend on no reply."""
    if isinstance(trial, SolutionTrial):
        yield trial.request
        return
    yield trial.score_request() if protocol == "score" else _written(trial, protocol, None)
    if _searches_first(trial, protocol):
        yield trial.search_request()


def ask(model: Model, trials: Sequence[Trial], protocol: str) -> list[Reply]:
    """Put these trials of one arm to the model, in as few calls as can be, and return a reply to each."""
    replies = [trial.blank() for trial in trials]
    asked = [(one, reply) for one, reply in zip(trials, replies, strict=True) if isinstance(one, ForkTrial)]
    if not asked:
        _solve(model, [trial for trial in trials if isinstance(trial, SolutionTrial)], replies)
        return replies
    if _searches_first(asked[0][0], protocol):
        _search(model, asked)
        asked = [(trial, reply) for trial, reply in asked if reply.finish_reason == "stop"]
    if protocol == "score":
        scores = model.score([trial.score_request(reply.search) for trial, reply in asked])
        for (trial, reply), own in zip(asked, scores, strict=True):
            logprobs = trial.scores_of_premises(own)
            reply.verbs, reply.logprobs = list(trial.verbs), _in_few_digits(logprobs, reply, len(trial.verbs))
    else:
        requests = [_written(trial, protocol, reply.search) for trial, reply in asked]
        _generate(model, requests, [reply for _, reply in asked])
    return replies


def _in_few_digits(logprobs: list[float], reply: Reply, forms: int) -> list[float]:
    """In a deep context, round the negligible scores away from the fork. They are most of what its run stores."""
    if len(logprobs) < _MANY_SCORES:
        return logprobs
    at_fork = {reply.right, *(reply.distractors or ()), *(reply.also_right or ())}
    negligible = max(logprobs) - _NEGLIGIBLE_NATS
    return [
        score if score > negligible or place // forms in at_fork else round(score, _DECIMALS)
        for place, score in enumerate(logprobs)
    ]


def _searches_first(trial: ForkTrial, protocol: str) -> bool:
    """Whether the search is a request of its own. Under `ask` nothing is forced, so the model searches in its reply."""
    return trial.remedy.searches and protocol != "ask"


def _written(trial: ForkTrial, protocol: str, search: str | None) -> GenerateRequest:
    return trial.continue_request(search) if protocol == "continue" else trial.ask_request()


def _generate(model: Model, requests: Sequence[GenerateRequest], replies: Sequence[Reply]) -> None:
    for reply, completion in zip(replies, model.generate(requests), strict=True):
        reply.text, reply.finish_reason = completion.text, completion.finish_reason
        reply.thinking_tokens = completion.thinking_tokens
        if reply.has_tools:
            reply.keep([turn_of(completion)])


def _solve(model: Model, trials: Sequence[SolutionTrial], replies: Sequence[Reply]) -> None:
    if not any(trial.max_turns for trial in trials):
        _generate(model, [trial.request for trial in trials], replies)
        return
    for reply, played in zip(replies, play(model, [trial.opening for trial in trials]), strict=True):
        reply.text, reply.finish_reason = played.last.text, played.last.finish_reason
        reply.thinking_tokens = played.thinking_tokens
        reply.keep(played.turns)


def _search(model: Model, asked: Sequence[tuple[ForkTrial, Reply]]) -> None:
    """Have the model write its backward searches. The forks of one twin share one search."""
    requests = list(dict.fromkeys(trial.search_request() for trial, _ in asked))
    searches = dict(zip(requests, model.generate(requests), strict=True))
    for trial, reply in asked:
        search = searches[trial.search_request()]
        reply.search, reply.finish_reason = search.text, search.finish_reason
