"""This module reads `--data`. A file has word problems to add distractors to, or problems that have theirs already."""

import hashlib
import logging
import re
from collections import Counter
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

from astray.errors import UsageError
from astray.experiments.base import EXPERIMENTS, Data, Experiment, Twin, Twins, WordTwin
from astray.grading.problems import (
    CHATS,
    REUSED_IDS,
    PosedProblem,
    posed_in,
    problem_and_answer,
    problems_among,
)
from astray.grading.rows import Row, condition_spellings, label_in, read_rows
from astray.task import text
from astray.task.domains import DOMAINS, OUTSIDE, topic_named, topics_of
from astray.task.domains.counting import Counting
from astray.task.heuristics import BASE, HEURISTICS
from astray.task.problem import Fork, Problem, WordProblem

MOST_DATA_BYTES = 100_000_000
UNLABELLED = "given"
_EVEN_FORK = "a fork with as many right premises as distractors"
_PROBLEM_COLUMNS = ("problem", "input", "question", *CHATS)

log = logging.getLogger(__name__)


class DataFile:
    """This is a file of problems. One bad row refuses it all, because a run on part of it would be another study."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.rows = list(read_rows(path, _PROBLEM_COLUMNS, MOST_DATA_BYTES))
        if not self.rows:
            raise UsageError(f"{path} has no rows. Give a file with `question` and `answer`.")
        self.sha256 = hashlib.sha256(path.read_bytes()).hexdigest()
        self.problems = [self._problem(row) for row in self.rows]
        """Each row has its text and its problem here."""
        self.ready = self._have_distractors()
        """Whether its problems have their distractors, as in the authors' files and those of `generate`."""

    def _have_distractors(self) -> bool:
        have = [_has_distractor(problem) for _, problem in self.problems]
        usual = Counter(have).most_common(1)[0][0]
        if (not usual) in have:
            odd = (
                "has no distractor, but others have one"
                if usual
                else "has a distractor, but others have none"
            )
            raise UsageError(
                f"Line {self.rows[have.index(not usual)].line} of {self.path} {odd}. Mend it or split the file."
            )
        return usual

    def _problem(self, row: Row) -> tuple[str, Problem | WordProblem]:
        try:
            if row.fault:
                raise UsageError(row.fault)
            posed = posed_in(next(filter(None, map(row.get, _PROBLEM_COLUMNS)), None), "question")
            problem, answer = problem_and_answer(row, posed, row.get("answer"))
            if isinstance(problem, Problem) and answer not in (None, text.answer(problem)):
                raise UsageError(f"its answer is {answer}, but its premises give {text.answer(problem)}")
            if isinstance(problem, WordProblem) and answer is None:
                raise UsageError("it has no answer")
        except UsageError as error:
            raise UsageError(
                f"Line {row.line} of {self.path} cannot be used: {error}. Mend or remove it."
            ) from None
        return posed, problem

    @cached_property
    def domain(self) -> str | None:
        """This domain's instruction and worked examples suit the problems. It is None if the paper's do."""
        topics = {topic_named(one.topic) for _, one in self.problems if isinstance(one, Problem)}
        worded = [topic for topic in topics if not isinstance(topic, Counting)]
        if worded and len(topics) > 1:
            raise UsageError(f"{self.path} mixes problems of several domains. Split it.")
        return next((name for name in (*DOMAINS, *OUTSIDE) if worded and worded[0] in topics_of(name)), None)

    @property
    def kind(self) -> str:
        """This says what the problems are, in the words of `Experiment.reads`."""
        graphs = [problem for _, problem in self.problems if isinstance(problem, Problem)]
        if not self.ready or len(graphs) < len(self.problems):
            return "words"
        if self.domain in OUTSIDE:
            return "routes that join"
        return "several forks" if all(len(_forks(problem)) > 1 for problem in graphs) else "one fork"

    @property
    def experiment(self) -> Experiment:
        """This is the experiment that the problems suit."""
        kind = self.kind
        return min(
            (one for one in EXPERIMENTS.values() if kind in one.reads),
            key=lambda one: (one.reads.index(kind), one.at_forks),
        )

    def as_given(self, experiment: Experiment) -> tuple[Data, tuple[str, ...]]:
        """Return the problems as they are, with twins joined by `id`, and the conditions among them."""
        if len({type(problem) for _, problem in self.problems}) > 1 and self.ready:
            raise UsageError(f"{self.path} mixes problems in the paper's form with word problems. Split it.")
        if self.kind not in experiment.reads:
            suits = self.experiment.name
            raise UsageError(
                f"{self.path} holds problems for {suits}, not {experiment.name}. Run {suits} on it."
            )
        words = re.split(r"[^a-z]+", self.path.stem.lower())
        label = next((word for word in words if word in (BASE, *HEURISTICS)), UNLABELLED)
        groups: dict[str, dict[str, Any]] = {}
        spellings = condition_spellings()
        versions = [
            PosedProblem(
                str(spellings.of(label_in(row, "condition")) or label), problem, text.answer(problem)
            )
            for row, (_, problem) in zip(self.rows, self.problems, strict=True)
        ]
        for row, name, (condition, problem, _) in zip(
            self.rows, self._names(versions), versions, strict=True
        ):
            if condition in groups.setdefault(name, {}):
                raise UsageError(
                    f"Line {row.line} of {self.path} repeats the id, condition and problem of another. Remove one row."
                )
            groups[name][condition] = (
                WordTwin(name, condition, problem)
                if isinstance(problem, WordProblem)
                else Twin(name, condition, problem, _forks(problem) if experiment.at_forks else ())
            )
        conditions = sorted(
            dict.fromkeys(name for group in groups.values() for name in group), key=lambda name: name != BASE
        )
        problems: list[Twins] = [list(group.values()) for group in groups.values()]
        left_out = {}
        if experiment.at_forks:
            problems = [
                twins for twins in problems if all(isinstance(one, Twin) and one.forks for one in twins)
            ]
            if not problems:
                raise UsageError(f"No problem of {self.path} has {_EVEN_FORK}. Run chain on it.")
            if len(problems) < len(groups):
                left_out[f"lack {_EVEN_FORK}"] = len(groups) - len(problems)
        self._warn_of_shared_contexts(problems)
        return Data.of(self.path.name, self.sha256, problems, left_out), tuple(conditions)

    def _names(self, versions: Sequence[PosedProblem]) -> list[str]:
        """Return each row's id.

        Where different problems share one, the later ones get the place of their first row too.
        """
        places: dict[str, list[int]] = {}
        for place, row in enumerate(self.rows):
            given = label_in(row, "id")
            places.setdefault(f"row-{place + 1}" if given is None else str(given), []).append(place)
        names, reused = [""] * len(versions), []
        for name, sharing in places.items():
            firsts = problems_among([versions[place] for place in sharing])
            for place, first in zip(sharing, firsts, strict=True):
                names[place] = f"{name}@row-{sharing[first] + 1}" if first else name
            if any(firsts):
                reused.append(name)
        if reused:
            log.warning(REUSED_IDS, self.path, reused[0][:80], len(reused))
        return names

    def _warn_of_shared_contexts(self, problems: Sequence[Twins]) -> None:
        firsts = [twins[0].problem for twins in problems]
        contexts = [each.premises for each in firsts if isinstance(each, Problem)]
        if repeats := len(contexts) - len(set(contexts)):
            log.warning(
                "%d of the %d problems in %s have the context of another. They count as independent, so the "
                "intervals may be too narrow. Keep one question for each context.",
                repeats,
                len(problems),
                self.path,
            )


def _has_distractor(problem: Problem | WordProblem) -> bool:
    if isinstance(problem, Problem):
        return len(problem.solution()) < len(problem.premises)
    return bool(problem.numbers)


def _forks(problem: Problem) -> tuple[Fork, ...]:
    """Return the forks to ask at.

    As in the paper, neither the first premise nor the last is asked, and a guess must be right half of the time.
    """
    forks = problem.forks(range(len(problem.solution()) - 1, 1, -1))
    return tuple(one for one in forks if len(one.distractors) == 1 + len(problem.right_beside(one.right)))
