"""This is the `sim:` model, which answers by a planted strategy, and the parser of its spec."""

import hashlib
import math
import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache

from astray.errors import UsageError, unknown
from astray.models.base import Completion, GenerateRequest, Prompt, Request, Sampling, ScoreRequest
from astray.models.simulated.strategies import (
    KINDS,
    Decision,
    Situation,
    Strategy,
    situation_after,
    situation_in,
    taste_for,
)
from astray.models.simulated.thoughts import STYLES, first_fork, plain_thought, styled_thought
from astray.models.thinking import find_stop, thinking_in
from astray.task import text
from astray.task.domains import topic_named
from astray.task.domains.tools import call_of
from astray.task.heuristics import HEURISTICS
from astray.task.problem import Premise

_HELD = math.log(0.999)
_OTHER_PREMISE = math.log(1e-6)
_NO_PREMISE = math.log(1e-30)


@dataclass(frozen=True)
class Reasoner:
    """This is a backend that answers by a planted strategy."""

    strategy: Strategy
    heuristic: str
    seed: int
    thinks: bool = False
    """Whether it searches aloud, in a think block, before it writes a step."""
    wait: float = 0
    """Each request takes this many seconds, as if on a GPU."""
    style: str | None = None
    """It thinks in this style, and may then be tempted. Without one, it thinks in a plain backward search."""
    tempted: float = 0
    """With this probability, its thinking starts with the premise that its heuristic favours."""
    fixed_tokens: bool = False
    """Whether the user set the token limit. If not, a styled thought gets room beyond it, as at a service."""

    @property
    def identity(self) -> Mapping[str, str]:
        strategy = self.strategy
        settings = [
            f"{strategy.kind}={strategy.amount:g}",
            f"heuristic={self.heuristic}",
            f"seed={self.seed}",
        ]
        habits = {
            "slope": strategy.slope,
            "lapse": strategy.lapse,
            "leave": strategy.leave,
            "disrupt": strategy.disrupt,
            "think": self.thinks,
            "tempted": self.tempted,
        }
        settings += [f"{name}={value:g}" for name, value in habits.items() if value]
        if self.style:
            settings.append(f"style={self.style}")
        return {"simulated": ",".join(settings)}

    @property
    def details(self) -> Mapping[str, str]:
        return {}

    def refusal(self, protocol: str) -> str | None:
        return None

    def prepare(self, requests: Iterable[Request]) -> None:
        """There is nothing to load, and no prompt is too long."""

    def score(self, requests: Sequence[ScoreRequest]) -> list[list[float]]:
        self._wait(requests)
        rows = []
        for prompt, candidates, _ in requests:
            situation = situation_in(prompt)
            premises, _, topic = situation.problem
            if prompt.tools:
                starts = ["", *(tool.name for tool in prompt.tools)]
            elif topic_named(topic).words.asks_directly(prompt.user):
                starts = [name for (name,) in text.direct_candidates(premises, topic)]
            else:
                starts = _starts(premises, topic)
            scores = dict.fromkeys(starts, _OTHER_PREMISE)
            for index, probability in self._choose(situation, prompt).items():
                scores[starts[index]] = _HELD + math.log(probability)
            rows.append([scores.get(candidate, _NO_PREMISE) for candidate in candidates])
        return rows

    def generate(self, requests: Sequence[GenerateRequest]) -> list[Completion]:
        self._wait(requests)
        return [self._sampled(request.sampling)._complete(request) for request in requests]

    def _wait(self, requests: Sequence[Request]) -> None:
        if self.wait:
            time.sleep(self.wait * len(requests))

    def _sampled(self, sampling: Sampling | None) -> "Reasoner":
        """Return the same reasoner with this one reply's luck. No spec can give the seed that results."""
        return self if sampling is None else replace(self, seed=self.seed + (sampling.seed + 1) * 2**33)

    def _complete(self, request: GenerateRequest) -> Completion:
        """Write a reply up to its limit or stop string. A word counts as a token."""
        if request.prompt.tools:
            return self._take_a_turn(request.prompt)
        written, limit = "", request.max_tokens
        for line in self._lines(request.prompt):
            written += line
            if self.style and not self.fixed_tokens and line.startswith("<think>"):
                limit += line.count(" ")
            if (end := find_stop("", written, request.stop)) is not None or written.count(" ") >= limit:
                written = written[:end]
                break
        words = written.split(" ")
        kept = " ".join(words[:limit])
        thought = len(thinking_in(kept).split())
        return Completion(kept, "length" if len(words) > limit else "stop", thought or None)

    def _take_a_turn(self, prompt: Prompt) -> Completion:
        """Call the next tool, or answer once the goal's id is known."""
        situation = situation_in(prompt)
        problem = situation.problem
        if not situation.way:
            return Completion(topic_named(problem.topic).final_line(problem), "stop")
        pick = self._pick(situation, prompt)
        thought = plain_thought(situation, pick == situation.way[0]) if self.thinks else ""
        return Completion(thought, "stop", len(thought.split()) or None, (call_of(problem, pick),))

    def _pick(self, situation: Situation, prompt: Prompt) -> int:
        """Return the most probable premise. Luck decides between equals."""
        chances = self._choose(situation, prompt)
        return max(
            chances,
            key=lambda index: (chances[index], self._luck(prompt._replace(user=f"{prompt.user}{index}"))),
        )

    def _lines(self, prompt: Prompt) -> Iterator[str]:
        """Write the rest of a solution, taking the most probable premise at each step."""
        try:
            situation = situation_in(prompt)
        except UsageError:
            yield "A simulated reasoner cannot read word problems."
            return
        problem, thinks = situation.problem, self.thinks
        domain = topic_named(problem.topic)
        if prompt.prefill.endswith(domain.words.search):
            yield " skipped.\n"
        while situation.way:
            pick = self._pick(situation, prompt)
            if thinks:
                yield self._thought(situation, prompt, found=pick == situation.way[0])
                thinks = False
            premise, known = problem.premises[pick], problem.facts(situation.history)
            if domain.words.asks_directly(prompt.user):
                yield f"{domain.candidate(premise, text.direct_form(problem.topic))}\n"
                return
            if pick not in situation.usable:
                yield f"{text.sentence(premise, problem.topic)}\n"
                return
            line = domain.step_line(premise, known, problem) + "\n"
            yield line
            if domain.words.asks_for_a_step(prompt.user):
                return
            situation = situation_after(problem, (*situation.history, pick))
            prompt = prompt._replace(prefill=prompt.prefill + line)
        yield domain.final_line(problem)

    def _thought(self, situation: Situation, prompt: Prompt, *, found: bool) -> str:
        if self.style is None:
            return plain_thought(situation, found)
        fork = first_fork(situation)
        favoured = taste_for(self.heuristic)(situation.problem, fork)
        which, urge = self._luck(prompt._replace(user=f"{prompt.user}tempted"))
        gives_in = urge < self.tempted and 0 < len(favoured) < len(fork)
        first = favoured[int(which * len(favoured))] if gives_in else None
        return styled_thought(self.style, situation, first, found)

    def _choose(self, situation: Situation, prompt: Prompt) -> dict[int, float]:
        problem, _, usable, way = situation
        # The goal's parent, as a backward search would name it, unless that stands at the fork or before it.
        away = way[-2:-1] if len(way) > 2 else range(len(problem.premises))
        elsewhere = next((i for i in away if i not in usable and i not in situation.history), None)
        favoured = taste_for(self.heuristic)(problem, usable)
        return self.strategy.probabilities(Decision(usable, favoured, way, elsewhere, self._luck(prompt)))

    def _luck(self, prompt: Prompt) -> tuple[float, float]:
        own = prompt._replace(shared="").plain if prompt.tools else f"{prompt.user}\0{prompt.prefill}"
        words = f"{self.seed}\0{own}".encode()
        digest = hashlib.blake2b(_digest(prompt.shared) + words, digest_size=8).digest()
        return int.from_bytes(digest[:4]) / 2**32, int.from_bytes(digest[4:]) / 2**32


@lru_cache(maxsize=16)
def _digest(shared: str) -> bytes:
    return hashlib.blake2b(shared.encode()).digest()


@lru_cache(maxsize=64)
def _starts(premises: tuple[Premise, ...], topic: str) -> list[str]:
    return [text.candidate(premise, topic) for premise in premises]


_EXAMPLE = "For example: sim:horizon=2,heuristic=overlap"
# The lowest and highest value, and whether it must be whole.
_RANGES = {
    "horizon": (0, 1000, True),
    "rational": (0, 1, False),
    "error": (0, 1, False),
    "bias": (-20, 20, False),
    "slope": (0.1, 50, False),
    "lapse": (0, 0.45, False),
    "leave": (0, 1, True),
    "disrupt": (1, 100, False),
    "think": (0, 1, True),
    "tempted": (0, 1, False),
    "seed": (0, 2**32, True),
    "wait": (0, 3600, False),
}
_HABITS = {
    "slope": ("horizon",),
    "lapse": ("horizon", "rational", "error"),
    "leave": ("horizon", "rational", "error"),
    "disrupt": ("horizon", "error"),
}
"""Each of these settings changes a strategy, and works only with the listed kinds."""


def open_sim(spec: str, *, fixed_tokens: bool = False) -> Reasoner:
    """Return the reasoner that the text after `sim:` describes."""
    given: dict[str, str] = {}
    for part in spec.split(","):
        key, _, value = (word.strip() for word in part.partition("="))
        if key not in (*_RANGES, "heuristic", "style"):
            raise unknown("sim: setting", key, [*_RANGES, "heuristic", "style"])
        if key in given:
            raise UsageError(f"sim:{spec} gives {key} twice. {_EXAMPLE}")
        given[key] = value
    heuristic = given.pop("heuristic", "none")
    if heuristic not in ("none", *HEURISTICS):
        raise unknown("sim: heuristic", heuristic, ["none", *HEURISTICS])
    style = given.pop("style", "prose" if "tempted" in given else None)
    if style not in (None, *STYLES):
        raise unknown("sim: style", str(style), STYLES)
    kind, *others = [key for key in given if key in KINDS] or ["horizon"]
    if others:
        raise UsageError(f"A sim: model takes only one of {', '.join(KINDS)}. {_EXAMPLE}")
    if idle := [key for key in given if kind not in _HABITS.get(key, KINDS)]:
        raise UsageError(f"In a sim: model, {idle[0]} needs {' or '.join(_HABITS[idle[0]])}, not {kind}.")
    if "disrupt" in given and heuristic in ("none", "position", "recency"):
        raise UsageError(
            "In a sim: model, disrupt needs a cue that shows in the text, such as heuristic=overlap."
        )
    numbers = {key: _number(key, value, soft="slope" in given) for key, value in given.items()}
    strategy = Strategy(
        kind, numbers.get(kind, 0), **{key: numbers[key] for key in _HABITS if key in numbers}
    )
    thinks = bool(numbers.get("think", style))
    if style and not thinks:
        raise UsageError("In a sim: model, tempted and style need thinking. Leave out think=0.")
    seed, wait, tempted = (numbers.get(key, 0) for key in ("seed", "wait", "tempted"))
    return Reasoner(strategy, heuristic, int(seed), thinks, wait, style, tempted, fixed_tokens)


def _number(key: str, words: str, *, soft: bool) -> float:
    low, high, whole = _RANGES[key]
    if soft and key == "horizon":
        whole = False  # With a slope, the horizon may lie between two distances.
    try:
        value = float(words)
    except ValueError:
        value = math.nan
    if not low <= value <= high or (whole and not value.is_integer()):
        kind = "a whole number" if whole else "a number"
        raise UsageError(f"In a sim: model, {key} must be {kind} from {low} to {high}, not {words!r}.")
    return value
