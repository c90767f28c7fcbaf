"""Takes all measures of one problem: logit lens, attention, knock-outs and patching."""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor

from astray.errors import AstrayError
from astray.mechanisms.alignment import aligned, new_words, with_other_goal
from astray.mechanisms.interventions import TracedText, groups_of, knockout, patch, patch_layers
from astray.mechanisms.positions import (
    TokenLayout,
    bystanders,
    cued_premises,
    layout_of,
    neutral,
    positions_of,
)
from astray.mechanisms.sampling import AnsweredTrial, Selection, TwinPair
from astray.mechanisms.saved import CUE, DISTRACTOR, GOAL, RANDOM, RIGHT, Look, Patching
from astray.models.base import Prompt, ScoreRequest
from astray.models.hf.inspection import Inspector
from astray.models.hf.internals import ModelInternals
from astray.models.hf.selfcheck import TOLERANCE_NATS
from astray.task.draw import Draw
from astray.task.heuristics import BASE
from astray.task.problem import Problem
from astray.task.prompts import posed
from astray.trials.replies import Key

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
