"""The steps that train a new network."""

from pathlib import Path
from typing import Any

import numpy as np
import torch

from astray.training.recipe import NetworkRecipe
from astray.training.scratch.batches import LONGEST, TrainingBatch, batch_of
from astray.training.scratch.muon import Muon
from astray.training.scratch.network import Network
from astray.training.scratch.vocabulary import new_tokenizer
from astray.training.trainer import LessonResult, clip_gradients, resume_from, save_model

_MATRIX_RATE, _OTHER_RATE, _POSITION_RATE = 0.025, 0.008, 0.05
_POSITIONAL = ("layers.0.self_attn.q_proj.bias", "layers.0.self_attn.k_proj.bias")
"""These decide how far back the first layer looks, which all else waits for."""
_LENGTHS = ((0.12, 2, 3), (0.24, 3, 4), (0.45, 4, 6), (1, 4, LONGEST))
"""Each entry gives the shortest and the longest branch up to a share of the steps."""
_QUESTIONS = 140


def batch_at(recipe: NetworkRecipe, step: int) -> TrainingBatch:
    """Return the problems of a step, counted from 0. All have one shape."""
    random = np.random.default_rng([recipe.seed, step])
    shortest, longest = next(lengths for share, *lengths in _LENGTHS if step < share * recipe.steps)
    length, history = int(random.integers(shortest, longest + 1)), int(random.integers(3))
    return batch_of(random, _QUESTIONS // (2 * max(length, 4)), history, length, recipe.reliability)


class NetworkLearner:
    """This trains a new network. All follows from the seed, so a resumed training equals an unbroken one."""

    def __init__(self, recipe: NetworkRecipe) -> None:
        self._recipe = recipe
        with torch.random.fork_rng([]):
            torch.manual_seed(recipe.seed)
            self._network = Network(recipe)
        weights = {name: one for name, one in self._network.named_parameters() if one.requires_grad}
        self._weights = list(weights.values())
        matrices = [name for name, one in weights.items() if ".layers." in name and one.ndim == 2]
        self._muon = Muon([weights.pop(name) for name in matrices])
        positional = [weights.pop(name) for name in list(weights) if name.endswith(_POSITIONAL)]
        groups = [{"params": list(weights.values())}, {"params": positional}]
        self._adam = torch.optim.AdamW(groups, betas=(0.9, 0.98), weight_decay=0, fused=True)

    def learn(self, step: int) -> list[LessonResult]:
        batch, steps = batch_at(self._recipe, step), self._recipe.steps
        with torch.enable_grad():
            loss, scores = self._network(batch)
            loss.backward()
        clip_gradients(self._weights)
        share = min(1, (step + 1) / 20, (steps - step) / (0.4 * steps))
        for group, rate in zip(self._adam.param_groups, (_OTHER_RATE, _POSITION_RATE), strict=True):
            group["lr"] = rate * share
        self._adam.step()
        self._muon.step(_MATRIX_RATE * share)
        self._network.zero_grad()
        return _results(batch, scores)

    def save(self, folder: Path, *, resumable: bool) -> None:
        state = [self._network.state_dict(), self._adam.state_dict(), self._muon.momenta]
        save_model(folder, self._network.exported(), new_tokenizer(), state if resumable else None)

    def resume(self, checkpoint: Path) -> None:
        def restore(state: Any) -> None:
            weights, moments, self._muon.momenta = state
            self._network.load_state_dict(weights)
            self._adam.load_state_dict(moments)

        resume_from(checkpoint, restore)


def _results(batch: TrainingBatch, scores: torch.Tensor) -> list[LessonResult]:
    """Return the means over the questions: without a cue by distance, and with one by its side."""
    losses, wrong = -scores[..., 0].numpy(), scores.softmax(-1)[..., 1].numpy()
    groups = {f"base {at}": (batch.cue == 0) & (batch.distance == at) for at in np.unique(batch.distance)}
    groups |= {"cue-right": batch.cue > 0, "cue-wrong": batch.cue < 0}
    return [
        LessonResult(label, float(losses[own].mean()), float(wrong[own].mean()))
        for label, own in groups.items()
        if own.any()
    ]
