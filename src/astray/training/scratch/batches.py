"""Each step's problems, made directly as token ids, since tokenizing their text would take longer than the step.

A context is a stem and a fork into two equal branches. Every node of both branches is asked about in one pass:
each question sees the context and itself.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from astray.task.names import PAPER_NAMES, RELATIVES
from astray.training.scratch.vocabulary import AND, FIRST_RELATIVE, NUMBER, START, STOP

Ids = NDArray[np.int64]

LONGEST = 11
"""This is the longest branch. With two forced steps it leaves one of the 26 names over."""
RELATIVE_SHARE = 0.6
"""This says how often a branch's head is named as the relative of someone further down either branch."""


class TrainingBatch(NamedTuple):
    tokens: Ids
    """Each context has its premises, three tokens for each question, and a name that answers the last one."""
    positions: Ids
    visible: NDArray[np.bool_]
    """This says whether the token of each row attends to that of each column."""
    asked: Ids
    """These are the places at which the questions are answered."""
    ancestors: Ids
    """Each context and question has the goal, its parent and so on. From its branch's head on, that repeats."""
    rival: Ids
    """For each context and question, this holds the head of the other branch."""
    distance: Ids
    cue: Ids
    """This is 1 if the right head is the goal's relative, -1 if its rival is, and 0 if neither or both are."""


def batch_of(
    random: np.random.Generator, contexts: int, history: int, length: int, reliability: float
) -> TrainingBatch:
    """Draw one step's problems. `reliability` is how often a relative's namesake is on the relative's own branch."""
    stem, rows = history + 1, np.arange(contexts)[:, None]
    count, heads = stem + 2 * length, np.array([stem, stem + length])
    names = _shuffled(random, contexts, len(PAPER_NAMES))[:, :count]

    # The same numbers are drawn whatever the reliability, so that two networks differ in nothing else.
    related = random.random((contexts, 2)) < RELATIVE_SHARE
    own = random.random((contexts, 2)) < reliability
    namesakes = np.where(own, heads, heads[::-1]) + random.integers(1, length, (contexts, 2))
    words = _shuffled(random, contexts, len(RELATIVES))[:, :2]
    relatives = FIRST_RELATIVE + names[rows, namesakes] * len(RELATIVES) + words
    names[:, heads] = np.where(related, relatives, names[:, heads])

    parents = np.arange(count) - 1
    parents[heads] = history
    references = np.where(parents < 0, NUMBER, names[:, parents])
    premises = _triples(names, references, STOP)[rows, _shuffled(random, contexts, count)]

    branch, depth = np.divmod(_shuffled(random, contexts, 2 * length), length)
    goals = heads[branch] + depth
    questions = _triples(names[rows, goals], names[:, [history]], AND)
    answer = np.where(random.random(contexts) < 0.5, random.choice(heads), random.integers(count))
    parts = [np.full(contexts, START), premises, questions, names[rows[:, 0], answer]]

    upward = heads[branch][..., None] + np.maximum(depth[..., None] - np.arange(LONGEST), 0)
    right, wrong = (related[rows, side] & (namesakes[rows, side] == goals) for side in (branch, 1 - branch))
    return TrainingBatch(
        np.concatenate([part.reshape(contexts, -1) for part in parts], axis=1),
        *_layout(1 + 3 * count, 2 * length),
        ancestors=names[rows[..., None], upward],
        rival=names[rows, heads[1 - branch]],
        distance=depth + 1,
        cue=right.astype(np.int64) - wrong,
    )


def _shuffled(random: np.random.Generator, rows: int, count: int) -> Ids:
    return random.random((rows, count)).argsort(axis=1)


def _triples(first: Ids, second: Ids, last: int) -> Ids:
    return np.stack(np.broadcast_arrays(first, second, last), axis=-1)


def _layout(context: int, questions: int) -> tuple[Ids, NDArray[np.bool_], Ids]:
    places = np.arange(context + 3 * questions + 1)
    question = np.clip((places - context) // 3, -1, questions - 1)
    visible = (places <= places[:, None]) & ((question < 0) | (question == question[:, None]))
    return places - 3 * np.maximum(question, 0), visible, context + 2 + 3 * np.arange(questions)
