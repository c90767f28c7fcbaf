"""Where the parts of a problem stand among a prompt's tokens."""

from collections.abc import Iterable
from typing import NamedTuple

from astray.errors import UsageError
from astray.mechanisms.saved import DISTRACTOR, GOAL, LINK, RANDOM, RIGHT
from astray.models.base import Prompt
from astray.models.hf.internals import ModelInternals
from astray.models.hf.tokens import Ids
from astray.task import text
from astray.task.domains import topic_named
from astray.task.problem import Fork, Problem
from astray.trials.requests import ForkTrial

_MOST_LEADING_TOKENS = 4


class TokenLayout(NamedTuple):
    tokens: Ids
    sentences: tuple[str, ...]
    premises: list[range]
    goal: range
    """This is the subject in the question."""

    @property
    def after_context(self) -> int:
        return self.premises[-1].stop

    def of(self, premises: Iterable[int]) -> list[int]:
        return [position for premise in premises for position in self.premises[premise]]


def layout_of(opened: ModelInternals, problem: Problem, prompt: Prompt, stem: Ids) -> TokenLayout:
    whole = opened.renderer.text(prompt)
    found = opened.tokenizer(whole, add_special_tokens=False, return_offsets_mapping=True, verbose=False)
    ids, start = tuple(found["input_ids"]), whole.rfind(prompt.user)
    leads = [lead for lead in range(_MOST_LEADING_TOKENS) if stem[lead:] == ids[: len(stem) - lead]]
    if start < 0 or not leads or "offset_mapping" not in found:
        raise UsageError(
            "This model's tokenizer or chat template hides where the premises stand among the tokens. "
            "Save the model with a fast tokenizer, or make the run with --prompt-format plain."
        )
    offsets = [(at, span) for at, span in enumerate(found["offset_mapping"], leads[0]) if span[1] > start]

    def tokens(first: int, words: str) -> range:
        inside = [at for at, (low, high) in offsets if high > first and low < first + len(words)]
        return range(inside[0], inside[-1] + 1)

    sentences, premises, at = text.sentences(problem.premises, problem.topic), list[range](), start
    domain = topic_named(problem.topic)
    for sentence in sentences:
        # With the space before it, which some tokenizers join to some names only.
        at = whole.index(words := domain.separator + sentence, at)
        own = tokens(at, words)
        # A token that spans two premises counts for the first.
        premises.append(range(max([own.start, *(one.stop for one in premises[-1:])]), own.stop))
        at += len(sentence)
    before = domain.question.index("{goal}")
    goal = tokens(whole.index(text.question(problem), start) + before, problem.goal)
    return TokenLayout(stem, sentences, premises, goal)


def bystanders(trial: ForkTrial) -> list[int]:
    """Return the premises that are neither on the path nor at the fork."""
    problem = trial.twin.problem
    involved = {*problem.solution(), *trial.fork.distractors}
    return [premise for premise in range(len(problem.premises)) if premise not in involved]


def cued_premises(problem: Problem, forks: Iterable[Fork]) -> list[int]:
    """Return the distractors that a cue is put on. In `crowded`, that is one at each fork."""
    distractors = [premise for fork in forks for premise in fork.distractors]
    return [premise for premise in distractors if problem.premises[premise].marked] or distractors


def neutral(trial: ForkTrial) -> list[int]:
    """Return the bystanders that name neither the goal nor a subject which a cue may rename, at any fork."""
    problem = trial.twin.problem
    names = {problem.goal, *(problem.premises[at].subject for at in cued_premises(problem, trial.twin.forks))}
    return [
        at
        for at in bystanders(trial)
        if names.isdisjoint((problem.premises[at].subject, problem.premises[at].reference))
    ]


def positions_of(trial: ForkTrial, layout: TokenLayout, control: int) -> dict[str, list[int]]:
    """Return the token positions of each part.

    Link `k` is the premise `k` steps after the right one, up to the goal's.
    """
    right, *links = trial.twin.problem.solution()[-trial.fork.distance :]
    return {
        GOAL: list(layout.goal),
        RIGHT: layout.of((right,)),
        DISTRACTOR: layout.of(trial.fork.distractors),
        **{f"{LINK} {steps}": layout.of((link,)) for steps, link in enumerate(links, 1)},
        RANDOM: layout.of((control,)),
    }
