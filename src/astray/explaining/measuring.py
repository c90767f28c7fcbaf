"""This module takes all measures of one problem: the logit lens, attention, knock-outs and patching.

It first finds where the problem's parts stand among the tokens, and aligns those tokens with a twin's.

The deciding position is the last forced token, such as the `and` of `Peggy has 5 apples, and`. The lens sends a
layer's output there straight to the final norm and the output matrix. Attention is that position's, summed over a
premise's tokens.

A cued trial is patched from `base`, and `base` from the same context with a goal on the other branch. The patched
groups are the tokens that differ (`goal` or `cue`), the equal ones of the question and the forced steps after them
(`later`), the deciding position with the candidates (`deciding`), and a control (`random`). Where a cue renames a
candidate, a patch can mix the two names, and overshoot the twin's margin.

A knock-out leaves the context's own attention whole. So under `question-first`, a premise can pass on the goal's
name although it is hidden.
"""

from collections.abc import Collection, Iterable, Iterator, Sequence
from difflib import SequenceMatcher
from itertools import chain
from typing import NamedTuple

import torch
from torch import Tensor

from astray.errors import AstrayError, UsageError
from astray.experiments.trials import ForkTrial, Key
from astray.explaining.explain import AnsweredTrial, Selection, TwinPair
from astray.explaining.summary import (
    CUE,
    DECIDING,
    DISTRACTOR,
    GOAL,
    LATER,
    LINK,
    RANDOM,
    RIGHT,
    Look,
    Patching,
)
from astray.models.base import Prompt, ScoreRequest, common_length
from astray.models.hf.internals import Edit, Inspector, ModelInternals, Trace
from astray.models.hf.selfcheck import TOLERANCE_NATS
from astray.models.hf.tokens import Ids
from astray.task import text
from astray.task.domains import topic_named
from astray.task.draw import Draw
from astray.task.heuristics import BASE
from astray.task.problem import Fork, Problem
from astray.task.text import posed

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


class TokenBlock(NamedTuple):
    """This pairs positions that stand for each other: one equal token, or stretches of any two lengths that differ."""

    own: range
    twin: range
    differs: bool


def with_other_goal(trial: ForkTrial) -> Problem:
    """Return the same context, asking as far down a distractor's branch as the goal is, or as far as it goes."""
    problem, (distance, _, distractors) = trial.twin.problem, trial.fork
    level = [problem.premises[index].subject for index in distractors]
    for _ in range(distance - 1):
        level = [one.subject for one in problem.premises if one.reference in level] or level
    return problem._replace(goal=level[0])


def aligned(own: TokenLayout, twin: TokenLayout, cued: Collection[int] = ()) -> list[TokenBlock]:
    """Return the blocks that cover both texts in order. The last is the deciding position.

    Sentences are matched first, so one that moved stays whole. They are matched by their words, because the
    last one's full stop may share a token with the line break. If two changed places, the `cued` one moved.
    """
    mine, theirs = (
        [0, *(one.start for one in each.premises), each.after_context, len(each.tokens) - 1]
        for each in (own, twin)
    )

    def part(a: int, b: int) -> Iterator[TokenBlock]:
        return _token_blocks(
            own.tokens[mine[a] : mine[a + 1]], twin.tokens[theirs[b] : theirs[b + 1]], mine[a], theirs[b]
        )

    shared, movable = set(own.sentences) & set(twin.sentences), {own.sentences[at] for at in cued}
    matcher = SequenceMatcher(movable.__contains__, own.sentences, twin.sentences, autojunk=False)
    blocks = list(part(0, 0))
    for kind, i, end_i, j, end_j in matcher.get_opcodes():
        moved = shared.intersection(own.sentences[i:end_i] + twin.sentences[j:end_j])
        if kind == "equal" or (end_i - i == end_j - j and not moved):
            for step in range(1, end_i - i + 1):
                blocks += part(i + step, j + step)
        else:
            here, there = range(mine[i + 1], mine[end_i + 1]), range(theirs[j + 1], theirs[end_j + 1])
            blocks.append(TokenBlock(here, there, differs=True))
    deciding = _equal_blocks(range(mine[-1], len(own.tokens)), range(theirs[-1], len(twin.tokens)))
    return [*blocks, *part(-2, -2), *deciding]


def new_words(cued: TokenLayout, plain: TokenLayout) -> list[int]:
    """Return the positions at which the cued context's premises are worded otherwise."""
    reworded = set(cued.of(at for at, one in enumerate(cued.sentences) if one not in plain.sentences))
    return [at for block in aligned(cued, plain) if block.differs for at in block.own if at in reworded]


def _equal_blocks(here: range, there: range) -> Iterator[TokenBlock]:
    return (
        TokenBlock(range(a, a + 1), range(b, b + 1), differs=False) for a, b in zip(here, there, strict=True)
    )


def _token_blocks(
    mine: tuple[int, ...], theirs: tuple[int, ...], at: int, twin_at: int
) -> Iterator[TokenBlock]:
    if mine == theirs:  # Matching thousands of tokens of worked examples would be slow.
        yield from _equal_blocks(range(at, at + len(mine)), range(twin_at, twin_at + len(mine)))
        return
    for kind, i, end_i, j, end_j in SequenceMatcher(None, mine, theirs, autojunk=False).get_opcodes():
        here, there = range(at + i, at + end_i), range(twin_at + j, twin_at + end_j)
        yield from _equal_blocks(here, there) if kind == "equal" else [TokenBlock(here, there, differs=True)]


def spliced(blocks: list[TokenBlock], taken: Collection[int], own: list[int], twin: list[int]) -> list[int]:
    """Return the slots of the own text, with the twin's in the blocks that are `taken`."""
    return list(
        chain.from_iterable(
            (twin[at] for at in block.twin) if place in taken else (own[at] for at in block.own)
            for place, block in enumerate(blocks)
        )
    )


PATCH_DEPTHS = (0.2, 0.4, 0.6, 0.75, 0.9)
"""These shares of the model's layers are patched. They are closer together near the end, where a patch costs little."""


class TracedText(NamedTuple):
    layout: TokenLayout
    trace: Trace


def patch_layers(depth: int) -> list[int]:
    return sorted({min(max(round(share * depth), 1), depth - 1) for share in PATCH_DEPTHS})


def groups_of(blocks: list[TokenBlock], layout: TokenLayout, name: str, draw: Draw) -> dict[str, set[int]]:
    """Return the blocks of each token group. `name` is for those that differ.

    The control has as many tokens as they do, drawn from the equal ones after the first difference,
    since the states of earlier tokens are the same in both twins.
    """
    last = len(blocks) - 1
    differing = [place for place, block in enumerate(blocks) if block.differs]
    equal = [place for place in range(differing[0], last) if not blocks[place].differs]
    size = max(sum(len(blocks[at].own) for at in differing), sum(len(blocks[at].twin) for at in differing))
    return {
        name: set(differing),
        LATER: {place for place in equal if blocks[place].own.start >= layout.after_context},
        DECIDING: {last},
        RANDOM: set(draw.sample(equal, min(size, len(equal)))),
    }


def patch(blocks: list[TokenBlock], taken: Collection[int], own: Trace, twin: Trace) -> Edit:
    """Patch in the twin's `taken` blocks. Candidates go with the deciding token, as the choice may be in them."""
    stem = spliced(blocks, taken, own.stem, twin.stem)
    ending = twin if len(blocks) - 1 in taken else own
    return Edit(stem, ending, common_length(stem[:-1], own.stem))


def knockout(text: TracedText, positions: Sequence[int]) -> Edit:
    """Return an edit that stops every token after the context from attending to these positions, in all layers."""
    first = max(text.layout.after_context, min(positions, default=0))
    return Edit(text.trace.stem, text.trace, first, positions)


_DIGITS = 5


class Contrast(NamedTuple):
    """This is a prompt with right and wrong candidates, whose log-odds is the margin that is measured."""

    problem: Problem
    prompt: Prompt
    right: tuple[str, ...]
    wrong: tuple[str, ...]

    def margin(self, scores: Tensor) -> Tensor:
        return scores[..., : len(self.right)].logsumexp(-1) - scores[..., len(self.right) :].logsumexp(-1)


Texts = dict[Contrast, TracedText]


def contrast_of(asked: AnsweredTrial, right: Sequence[int], wrong: Sequence[int]) -> Contrast:
    return Contrast(asked.trial.twin.problem, asked.request.prompt, *map(asked.candidates, (right, wrong)))


def at_fork(asked: AnsweredTrial) -> Contrast:
    return contrast_of(asked, [asked.trial.fork.right], asked.trial.fork.distractors)


def _control_contrast(asked: AnsweredTrial, draw: Draw) -> Contrast:
    first, second = draw.sample(bystanders(asked.trial), 2)
    return contrast_of(asked, [first], [second])


def _every_subject(asked: AnsweredTrial) -> Contrast:
    request = asked.request
    return Contrast(asked.trial.twin.problem, request.prompt, tuple(dict.fromkeys(request.candidates)), ())


def twins_in(cell: TwinPair) -> dict[Key, tuple[Contrast, Contrast]]:
    """For each trial, return its contrast and that of the twin which it is patched from."""
    (trial, reply), base = cell.base, at_fork(cell.base)
    pairs = {}
    # The model's own search names the goal, and the run has none for a goal that it did not ask about.
    if reply.search is None:
        other = with_other_goal(trial)
        prompt = base.prompt._replace(user=posed(other, trial.remedy))
        pairs[reply.key] = base, base._replace(problem=other, prompt=prompt)
    if cell.cued and (cued := at_fork(cell.cued)).prompt != base.prompt:
        # A cue may reword a candidate, and a patched model may write it either way.
        right = tuple(dict.fromkeys(cued.right + base.right))
        wrong = tuple(dict.fromkeys(cued.wrong + base.wrong))
        pairs[cell.cued.reply.key] = (
            cued._replace(right=right, wrong=wrong),
            base._replace(right=right, wrong=wrong),
        )
    return pairs


class Measurer:
    def __init__(self, opened: ModelInternals) -> None:
        self._opened = opened
        self.inspector = Inspector(opened.model)
        self._tolerance = TOLERANCE_NATS[opened.model.dtype]

    @torch.inference_mode()
    def looks(self, sampled: Selection) -> list[Look]:
        looks: dict[Key, Look] = {}
        # One changed cell at a time, which bounds the memory.
        for place, cell in enumerate(sampled.changed):
            changed = [one for one in cell if one and one.reply.key not in looks]
            watched = []
            # The cells that are only watched share the last changed cell's pass.
            if cell is sampled.changed[-1]:
                watched = [one for each in sampled.watched for one in each if one]
            trials = {one.reply.key: one for one in changed + watched if one.reply.key not in looks}
            draw = Draw(sampled.seed, sampled.index, f"explain/controls/{place}")
            controls = {key: draw.choice(neutral(one.trial)) for key, one in trials.items()}
            contrasts = {key: (at_fork(one), _control_contrast(one, draw)) for key, one in trials.items()}
            pairs = {key: pair for key, pair in twins_in(cell).items() if key in trials}
            paired = [one for pair in (*contrasts.values(), *pairs.values()) for one in pair]
            texts = self.traced([*paired, *map(_every_subject, trials.values())])
            for key, one in trials.items():
                looks[key] = self._lens_and_attention(one, *contrasts[key], texts, controls[key])
            for one in changed:
                key = one.reply.key
                looks[key].knockouts = self._knockouts(one, cell, texts, controls[key])
                looks[key].patching = self._patch(one, *pairs[key], texts, draw) if key in pairs else None
        return list(looks.values())

    def traced(self, contrasts: Sequence[Contrast]) -> Texts:
        encoded = {
            one: self._opened.encoder.encode(ScoreRequest(one.prompt, one.right + one.wrong))
            for one in dict.fromkeys(contrasts)
        }
        traces = self.inspector.trace(list(encoded.values()))
        return {
            one: TracedText(layout_of(self._opened, one.problem, one.prompt, request.stem), trace)
            for (one, request), trace in zip(encoded.items(), traces, strict=True)
        }

    def _lens_and_attention(
        self, asked: AnsweredTrial, contrast: Contrast, control_contrast: Contrast, texts: Texts, control: int
    ) -> Look:
        (trial, reply), (layout, trace) = asked, texts[contrast]
        lens, weights = self.inspector.lens(trace), self.inspector.attention(trace).double()
        error = None
        if reply.logprobs is not None:
            stored = dict(zip(asked.request.candidates, reply.logprobs, strict=True))
            expected = torch.tensor([stored[one] for one in contrast.right + contrast.wrong])
            error = self._check(lens[-1], expected, f"The last layer's lens on {reply.id}", "the run's score")
        return Look(
            id=reply.id,
            condition=reply.condition,
            distance=trial.fork.distance,
            lens={
                RIGHT: contrast.margin(lens).tolist(),
                RANDOM: control_contrast.margin(self.inspector.lens(texts[control_contrast].trace)).tolist(),
            },
            ancestors=self._ancestors(asked, texts),
            attention={
                name: weights[..., positions].sum(-1).round(decimals=_DIGITS).tolist()
                for name, positions in positions_of(trial, layout, control).items()
            },
            error=error,
        )

    def _ancestors(self, asked: AnsweredTrial, texts: Texts) -> list[list[float]]:
        every = _every_subject(asked)
        shares = self.inspector.lens(texts[every].trace).double().softmax(-1)
        upward = asked.trial.twin.problem.solution()[::-1][: asked.trial.fork.distance]
        columns = [[every.right.index(one) for one in asked.candidates([premise])] for premise in upward]
        return [shares[:, own].sum(-1).tolist() for own in columns]

    def _knockouts(
        self, asked: AnsweredTrial, cell: TwinPair, texts: Texts, control: int
    ) -> dict[str, float]:
        text = texts[contrast := at_fork(asked)]
        places = positions_of(asked.trial, text.layout, control)
        if asked is cell.cued:
            del places[DISTRACTOR]
            moved = text.layout.of(cued_premises(contrast.problem, [asked.trial.fork]))
            places[CUE] = new_words(text.layout, self._layout(at_fork(cell.base))) or moved
        scores = self.inspector.rerun([knockout(text, positions) for positions in places.values()], 0)
        return {name: float(contrast.margin(one)) for name, one in zip(places, scores, strict=True)}

    def _layout(self, contrast: Contrast) -> TokenLayout:
        stem = self._opened.encoder.encode(ScoreRequest(contrast.prompt, contrast.right)).stem
        return layout_of(self._opened, contrast.problem, contrast.prompt, stem)

    def _patch(
        self, asked: AnsweredTrial, own: Contrast, twin: Contrast, texts: Texts, draw: Draw
    ) -> Patching:
        mine, theirs = texts[own], texts[twin]
        blocks = aligned(mine.layout, theirs.layout, cued_premises(own.problem, asked.trial.twin.forks))
        groups = groups_of(blocks, mine.layout, GOAL if asked.reply.condition == BASE else CUE, draw)
        edits = [patch(blocks, taken, mine.trace, theirs.trace) for taken in groups.values()]
        *early, late = layers = patch_layers(self.inspector.depth)
        scores = [self.inspector.rerun(edits, layer) for layer in early]
        everything = patch(blocks, range(len(blocks)), mine.trace, theirs.trace)
        *last, whole = self.inspector.rerun([*edits, everything], late)
        expected = self.inspector.scores(theirs.trace)
        self._check(whole, expected, "Patching everything", "the twin's score")
        return Patching(
            own=float(own.margin(self.inspector.scores(mine.trace))),
            twin=float(own.margin(expected)),
            layers=layers,
            groups={
                group: [float(own.margin(each[place])) for each in (*scores, last)]
                for place, group in enumerate(groups)
            },
        )

    def _check(self, scores: Tensor, expected: Tensor, what: str, wanted: str) -> float:
        error = float((scores - expected).abs().max())
        if not error <= self._tolerance:
            raise AstrayError(
                f"{what} is {error:.2g} nats from {wanted}, where {self._tolerance:g} is allowed, so these "
                "measures would not be of that run. Use the run's device and package versions (in run.json), "
                "or make the run again with --dtype float32."
            )
        return error
