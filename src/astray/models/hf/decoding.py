"""Decoding in a batch whose every pass also verifies a draft for each row."""

from collections import deque
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Protocol

import torch
from torch import Tensor
from transformers import PreTrainedModel

from astray.models.hf.attention import run_pass, tree_attention
from astray.models.hf.batch_cache import BatchCache
from astray.models.hf.generation import Chooser, likeliest
from astray.models.hf.memory import out_of_memory
from astray.models.hf.speculative import NgramDrafter
from astray.models.hf.tokens import EncodedPrompt, Ids
from astray.models.hf.tree import TreeScorer

PASS_COST = 12
GPU_PASS_COST = 128
"""This is the fixed cost of a forward pass, in tokens' worth of arithmetic. Most of it is fetching the weights."""
ROW_COST = 0.3
"""This is the cost of fetching one row's keys and values in a pass, in the same unit."""
REFILL_SHARE = 4
"""New prompts are admitted once 1/REFILL_SHARE of the places are free, so that twins share a prefill pass."""
FIRST_THINKING_TOKENS = 512
"""A row is first given this much cache for its thinking. A longer reply resumes later, with twice its length."""


class Drafter(Protocol):
    def add(self, row: int, text: Sequence[int]) -> None: ...

    def forget(self, row: int) -> None: ...

    def draft(self, row: int, text: Sequence[int], most: int, least_chance: float) -> list[int]: ...


@dataclass
class DecodeRow:
    """This is the state of one reply, enough to resume it after its keys and values were dropped."""

    number: int
    prompt: EncodedPrompt
    choose: Chooser
    text: list[int] = field(init=False)
    """This is the prompt and the reply so far. The reply's last token is yet to be run."""
    finished: bool = False

    def __post_init__(self) -> None:
        self.text = list(self.prompt.stem)

    @property
    def left(self) -> int:
        return self.prompt.length - len(self.text)

    @property
    def planned(self) -> int:
        """Return the length of text to allocate for. Room to think is given as it is used."""
        first = self.prompt.length - self.prompt.spare + FIRST_THINKING_TOKENS
        return min(self.prompt.length, max(first, 2 * len(self.text) - len(self.prompt.stem)))


class BatchGenerator:
    """This generates many replies side by side. A drafted token is kept only if the model chooses it too."""

    name = "batch"

    def __init__(
        self, model: PreTrainedModel, tree: TreeScorer, drafter: Callable[[Ids], Drafter] = NgramDrafter
    ) -> None:
        self._model = model
        self._tree = tree
        self._drafter = drafter

    def generate(self, prompts: Sequence[EncodedPrompt], choosers: Sequence[Chooser]) -> None:
        groups: dict[Ids, list[DecodeRow]] = {}
        for number, (prompt, choose) in enumerate(zip(prompts, choosers, strict=True)):
            groups.setdefault(prompt.opening, []).append(DecodeRow(number, prompt, choose))
        for opening, rows in groups.items():
            shared = min(row.prompt.reusable for row in rows)
            drafts = self._drafter(opening[:shared])
            while unfinished := [row for row in rows if not row.finished]:
                try:
                    Decoding(self._model, self._tree, drafts, unfinished, shared).run()
                except Exception as error:
                    if not (out_of_memory(error) and self._tree.shrink()):
                        raise


class Decoding:
    """This decodes one batch of rows with the same opening. A finished row leaves its place to the next.

    So does a row that outgrows its place. It is left unfinished, for a batch with fewer and longer places.
    """

    def __init__(
        self,
        model: PreTrainedModel,
        tree: TreeScorer,
        drafts: Drafter,
        rows: Sequence[DecodeRow],
        shared: int,
    ) -> None:
        self._model = model
        self._tree = tree
        self._drafts = drafts
        self._shared = shared
        self._waiting = deque(rows)
        self._running: dict[int, DecodeRow] = {}
        self._longest = max(row.planned for row in rows)
        capacity, slots = tree.capacity, self._longest - shared
        self._places = max(1, min(len(rows), capacity.rows, capacity.tokens, capacity.cached // slots))
        start = tree.opening(rows[0].prompt.opening) if shared else []
        self._batch = BatchCache(start, shared, self._places, slots, model.device)

    def run(self) -> None:
        while self._waiting or self._running:
            free = [place for place in range(self._places) if place not in self._running]
            if self._waiting and len(free) >= min(len(self._waiting), self._places / REFILL_SHARE):
                self._admit(free[: len(self._waiting)])
            else:
                self._step()

    def _admit(self, places: Sequence[int]) -> None:
        rows = [self._waiting.popleft() for _ in places]
        prompts = [row.prompt._replace(stem=tuple(row.text), max_tokens=row.left) for row in rows]
        for index, logits, own in self._tree.prefill(prompts, self._shared):
            self._take(rows[index], likeliest(logits[None])[0], logits)
            if self._stays(rows[index]):
                self._batch.fill(places[index], own)
                self._running[places[index]] = rows[index]

    def _step(self) -> None:
        running = dict(sorted(self._running.items()))
        drafts = [self._draft(row) for row in running.values()]
        tokens, spans = [], {}
        for (place, row), draft in zip(running.items(), drafts, strict=True):
            tokens += [row.text[-1], *draft]
            spans[place] = range(len(row.text) - 1, len(row.text) + len(draft))
        logits = self._forward(tokens, self._batch.begin(spans))
        best, first = likeliest(logits), 0
        for (place, row), draft in zip(running.items(), drafts, strict=True):
            for index, guess in enumerate([*draft, None], first):
                self._take(row, best[index], logits[index])
                if row.finished or row.text[-1] != guess:
                    break
            if not self._stays(row):
                del self._running[place]
            first += 1 + len(draft)

    def _stays(self, row: DecodeRow) -> bool:
        return not row.finished and len(row.text) < self._longest

    def _draft(self, row: DecodeRow) -> list[int]:
        """Draft the tokens that are likely to pay off. Each costs its arithmetic, and if right saves a step."""
        rows = len(self._running)
        saved = 1 + ROW_COST + (PASS_COST if self._model.device.type == "cpu" else GPU_PASS_COST) / rows
        # Each token that is run gives one more, so no draft passes max_tokens, or with it the model's window.
        most = min(row.left, self._longest - len(row.text), self._tree.capacity.tokens // rows) - 1
        return self._drafts.draft(row.number, row.text, most, least_chance=1 / saved)

    def _take(self, row: DecodeRow, best: int, logits: Tensor) -> None:
        token = row.choose(best, logits)
        if token is None:
            row.finished = True
            self._drafts.forget(row.number)
        else:
            row.text.append(token)
            self._drafts.add(row.number, row.text)

    def _forward(self, tokens: list[int], positions: Tensor) -> Tensor:
        ids = torch.tensor([tokens], device=self._model.device)
        with tree_attention(self._model):
            logits: Tensor = run_pass(self._model, ids, positions, self._batch).logits
        return logits[0]
