"""A strategy behind the backend interface."""

import hashlib
import math
import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache

from astray.errors import UsageError
from astray.models.base import Completion, GenerateRequest, Prompt, Request, ScoreRequest
from astray.simulated.situation import TASTES, Situation, after, read
from astray.simulated.strategies import STRATEGIES, Choice
from astray.task import prompts, text
from astray.task.problem import Premise

_HELD = math.log(0.999)
_OTHER_PREMISE = math.log(1e-6)
_NO_PREMISE = math.log(1e-30)


@dataclass(frozen=True)
class Reasoner:
    strategy: str
    amount: float
    heuristic: str
    seed: int
    wait: float = 0
    """Seconds that each request takes, as if on a GPU."""

    @property
    def identity(self) -> Mapping[str, str]:
        return {"simulated": f"{self.strategy}={self.amount:g},heuristic={self.heuristic},seed={self.seed}"}

    @property
    def details(self) -> Mapping[str, str]:
        return {}

    def prepare(self, requests: Iterable[Request]) -> None:
        """There is nothing to load, and no prompt is too long."""

    def score(self, requests: Sequence[ScoreRequest]) -> list[list[float]]:
        time.sleep(self.wait * len(requests))
        rows = []
        for prompt, candidates in requests:
            situation = read(prompt)
            starts = _starts(situation.problem.premises, situation.problem.topic)
            scores = dict.fromkeys(starts, _OTHER_PREMISE)
            for index, probability in self._choose(situation, prompt).items():
                scores[starts[index]] = _HELD + math.log(probability)
            rows.append([scores.get(candidate, _NO_PREMISE) for candidate in candidates])
        return rows

    def generate(self, requests: Sequence[GenerateRequest]) -> list[Completion]:
        time.sleep(self.wait * len(requests))
        return [self._complete(request) for request in requests]

    def _complete(self, request: GenerateRequest) -> Completion:
        """A word counts as a token."""
        written = ""
        for line in self._lines(request.prompt):
            written += line
            if ends := [written.index(stop) for stop in request.stop if stop in written]:
                written = written[: min(ends)]
                break
        words = written.split(" ")
        if len(words) > request.max_tokens:
            return Completion(" ".join(words[: request.max_tokens]), "length")
        return Completion(written, "stop")

    def _lines(self, prompt: Prompt) -> Iterator[str]:
        """The rest of a solution, taking the most probable premise at each step."""
        if prompt.prefill.endswith(prompts.SEARCH):
            yield " skipped.\n"
        try:
            situation = read(prompt)
        except UsageError:
            yield "A simulated reasoner cannot read word problems."
            return
        problem = situation.problem
        while situation.way:
            chances = self._choose(situation, prompt)
            pick = max(
                chances,
                key=lambda index: (chances[index], self._luck(prompt._replace(user=f"{prompt.user}{index}"))),
            )
            line = (
                text.step_line(problem.premises[pick], problem.facts(situation.history), problem.topic) + "\n"
            )
            yield line
            situation = after(problem, (*situation.history, pick))
            prompt = prompt._replace(prefill=prompt.prefill + line)
        yield text.final_line(problem.answer())

    def _choose(self, situation: Situation, prompt: Prompt) -> dict[int, float]:
        problem, _, usable, way = situation
        favoured = TASTES[self.heuristic](problem, usable)
        return STRATEGIES[self.strategy](
            self.amount, Choice(usable, favoured, way[0], len(way), self._luck(prompt))
        )

    def _luck(self, prompt: Prompt) -> tuple[float, float]:
        words = f"{self.seed}\0{prompt.user}\0{prompt.prefill}".encode()
        digest = hashlib.blake2b(_digest(prompt.shared) + words, digest_size=8).digest()
        return int.from_bytes(digest[:4]) / 2**32, int.from_bytes(digest[4:]) / 2**32


@lru_cache(maxsize=16)
def _digest(shared: str) -> bytes:
    return hashlib.blake2b(shared.encode()).digest()


@lru_cache(maxsize=64)
def _starts(premises: tuple[Premise, ...], topic: str) -> list[str]:
    return [text.candidate(premise.subject, text.verb(premise, topic)) for premise in premises]
