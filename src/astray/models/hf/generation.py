"""This module writes a local model's replies.

A chooser picks each token, and `ReplyBuilder` says where the reply ends. `BatchGenerator` grows many replies side by
side, and each of its passes also checks a draft of their next tokens. `PlainGenerator` serves the other models.

A drafted token is kept only if the model chooses it too, so drafts change no text. In float32, a greedy reply is
the one that transformers' `generate` gives for that prompt alone, unless two tokens tie within rounding.
"""

from bisect import bisect_left
from collections import Counter, deque
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, Protocol

import numpy as np
import torch
from torch import Tensor
from transformers import GenerationConfig, PreTrainedModel, PreTrainedTokenizerBase

from astray.errors import UsageError
from astray.models.base import Completion, GenerateRequest, Sampling
from astray.models.hf.attention import BatchCache, run_pass, tree_attention
from astray.models.hf.memory import out_of_memory
from astray.models.hf.tokens import EncodedPrompt, Ids
from astray.models.hf.tree import TreeScorer
from astray.models.thinking import THINK_BLOCKS, THINKING, find_stop, has_thinking, without_thinking

Chooser = Callable[[int, Tensor], int | None]
"""A chooser takes a row's likeliest token and its logits. It returns the token to feed next, or None at the end."""


class PlainGenerator:
    """This generates one reply at a time with transformers' own loop, which handles every architecture's cache."""

    name = "plain"

    def __init__(self, model: PreTrainedModel) -> None:
        self._model: Any = model

    def generate(self, prompts: Sequence[EncodedPrompt], choosers: Sequence[Chooser]) -> None:
        # Settings that a call leaves out are taken from the model's own, which may sample or penalize.
        usual, self._model.generation_config = self._model.generation_config, GenerationConfig()
        try:
            for prompt, choose in zip(prompts, choosers, strict=True):
                self._run(prompt, choose)
        finally:
            self._model.generation_config = usual

    def _run(self, prompt: EncodedPrompt, choose: Chooser) -> None:
        finished = False

        def force(_: Tensor, logits: Tensor) -> Tensor:
            nonlocal finished
            token = None if finished else choose(likeliest(logits)[0], logits[0])
            finished = token is None
            forced = torch.full_like(logits, -torch.inf)
            forced[0, token or 0] = 0
            return forced

        ids = torch.tensor([prompt.stem], device=self._model.device)
        self._model.generate(
            input_ids=ids,
            attention_mask=torch.ones_like(ids),
            max_new_tokens=prompt.max_tokens,
            do_sample=False,
            logits_processor=[force],
            stopping_criteria=[lambda *_, **__: ids.new_full((1,), finished, dtype=torch.bool)],
        )


def chooser(goes_on: Callable[[int], bool], sampling: Sampling | None) -> Chooser:
    """Return the chooser of one reply, greedy without `sampling`.

    `goes_on` takes each token and says whether to go on.
    """
    position = 0

    def choose(best: int, logits: Tensor) -> int | None:
        nonlocal position
        token = sample(logits, sampling, position) if sampling else best
        position += 1
        return token if goes_on(token) else None

    return choose


def sample(logits: Tensor, sampling: Sampling, position: int) -> int:
    """Draw from the softmax by the Gumbel-max trick, with noise that only the seed and the position decide."""
    # The noise needs float64, which MPS lacks: float32's tail is too coarse for a large vocabulary.
    logits = (logits if logits.is_cuda else logits.cpu()).double()
    [seed] = np.random.SeedSequence([sampling.seed, position]).generate_state(1, np.uint64)
    generator = torch.Generator(logits.device).manual_seed(int(seed))
    uniform = torch.rand(logits.shape, generator=generator, dtype=logits.dtype, device=logits.device)
    return int((logits - sampling.temperature * uniform.log_().neg_().log_()).argmax())


def likeliest(logits: Tensor) -> list[int]:
    """Return each row's likeliest token. All are found at once, because a GPU is slow to give an answer back."""
    best, tokens = logits.max(1)
    if not best.isfinite().all():
        raise not_finite("logit")
    return tokens.tolist()


def not_finite(what: str) -> UsageError:
    return UsageError(
        f"The model gave a {what} that is not a finite number. Use --dtype float32; "
        "if that is in use, the checkpoint's weights are damaged."
    )


_TAIL_MARGIN = 8
"""A stop string is looked for in this many tokens beyond its length, since a mark after it may decide."""


def end_tokens(model: PreTrainedModel, tokenizer: PreTrainedTokenizerBase) -> frozenset[int]:
    """Return the token ids that end a reply. Chat models often have two, named in the config or the tokenizer."""
    named = getattr(model.generation_config, "eos_token_id", None)
    ids = [*(named if isinstance(named, list | tuple) else [named]), tokenizer.eos_token_id]
    return frozenset(each for each in ids if each is not None)


def require_even_thinking(requests: Sequence[GenerateRequest], completions: Sequence[Completion]) -> None:
    """Refuse a model that thinks where nothing is forced, when other replies have a forced start and so cannot.

    No template shows this: such a model writes the opening tag itself.
    """
    free = [reply for request, reply in zip(requests, completions, strict=True) if not request.prompt.prefill]
    if len(free) < len(requests) and any(_starts_thinking(reply.text) for reply in free):
        raise UsageError(
            "This model starts a think block by itself where no step is forced, so it would think at one "
            "distance and not at the others. Use --protocol score, where it never thinks, or --protocol ask, "
            "where it always may."
        )


def _starts_thinking(reply: str) -> bool:
    text = reply.lstrip()
    return any(
        text.startswith(start.rstrip()) and not text.removeprefix(start.rstrip()).lstrip().startswith(end)
        for start, end in THINK_BLOCKS.items()
    )


class ReplyBuilder:
    """This builds a completion token by token, until an end token, a stop string or the token limit."""

    def __init__(
        self,
        request: GenerateRequest,
        tokenizer: PreTrainedTokenizerBase,
        ends: Collection[int],
        opened: str = "",
    ) -> None:
        """Start a reply. Its text begins with `opened`, the start of a think block that the template wrote."""
        self._request = request
        self._tokenizer = tokenizer
        self._ends = ends
        self._opened = opened
        # SentencePiece drops the space at the start of a text, so a reply is decoded after a word.
        self._word = tokenizer.encode("has", add_special_tokens=False)
        self._word_length = len(self._decode(self._word))
        self._ids: list[int] = []
        # A token holds at least a byte.
        self._tail = max((len(stop.encode()) for stop in request.stop), default=0) + _TAIL_MARGIN
        self._completion: Completion | None = None

    @property
    def completion(self) -> Completion:
        if self._completion is None:
            raise RuntimeError("generation ended before the reply did")
        return self._completion

    @property
    def tokens(self) -> int:
        return len(self._ids)

    def add(self, token: int) -> bool:
        """Take the next token, and say whether the reply goes on."""
        if token in self._ends:
            self._finish(self._text(self._ids), "stop")
            return False
        self._ids.append(token)
        full = len(self._ids) == self._request.max_tokens
        if full or self._may_stop():
            # The last character's other bytes may be yet to come.
            text = self._text(self._ids).rstrip("\N{REPLACEMENT CHARACTER}")
            if (at := find_stop(self._request.prompt.prefill, text, self._request.stop)) is not None:
                self._finish(text[:at], "stop")
            elif full:
                self._finish(text, "length")
        return self._completion is None

    def _may_stop(self) -> bool:
        """Return whether a stop string is in the last tokens.

        Reading all of a long reply at each token would be slow.
        """
        stops = self._request.stop
        tail = self._decode(self._word + self._ids[-self._tail :]) if stops else ""
        return any(stop in tail for stop in stops)

    def _finish(self, text: str, reason: Literal["stop", "length"]) -> None:
        self._completion = Completion(text, reason, self._thinking_tokens(text) or None)

    def _thinking_tokens(self, text: str) -> int:
        """Return the tokens in blocks that hold anything, with the marks that the model wrote around them."""
        count = 0
        for block in THINKING.finditer(text) if has_thinking(text) else ():
            if has_thinking(block[0]):
                left_open = without_thinking(block[0])[1]
                last = (
                    len(self._ids) if left_open else self._tokens_to(block.start() + len(block[0].rstrip()))
                )
                count += last - max(self._tokens_to(block.start() + 1) - 1, 0)
        return count

    def _tokens_to(self, length: int) -> int:
        """Return how many tokens it took for the text to reach this length."""
        return bisect_left(
            range(len(self._ids)), length, key=lambda count: len(self._text(self._ids[:count]))
        )

    def _text(self, ids: list[int]) -> str:
        return self._opened + self._decode(self._word + ids)[self._word_length :]

    def _decode(self, ids: list[int]) -> str:
        # Think tags are special tokens in some tokenizers.
        return str(self._tokenizer.decode(ids, skip_special_tokens=False, clean_up_tokenization_spaces=False))


ORDERS = (24, 12, 8, 5, 3, 2, 1)
"""These are the n-gram lengths to look up, longest first."""
LONGEST_DRAFT = 64

Followers = dict[int, tuple[int, int]]
"""For the hash of some tokens, this holds the one that last followed them, and how often in a row, up to 3.

A collision costs only a wrong guess.
"""
GuessKind = tuple[int, bool, int]
"""A guess rests on how many tokens matched, whether in the row's own text, and how often in a row."""


class NgramDrafter:
    """This drafts tokens for the replies of one call, and tracks how often each kind of guess is right.

    It depends on nothing but the call's tokens, so the same call always makes the same passes.
    """

    def __init__(self, opening: Sequence[int]) -> None:
        self._start = len(opening)
        self._common: Followers = {}
        self._own: dict[int, Followers] = {}
        self._guesses: Counter[GuessKind] = Counter()
        self._right_guesses: Counter[GuessKind] = Counter()
        for place, token in enumerate(opening):
            _note(self._common, _keys(opening, place), token)

    def add(self, row: int, text: Sequence[int]) -> None:
        """Learn from a row's text, whose last token the model has just written."""
        if row not in self._own:
            self._own[row] = {}
            for place in range(self._start, len(text) - 1):
                _note(self._own[row], _keys(text, place), text[place])
        keys = _keys(text, len(text) - 1)
        if guess := self._guess(row, keys):
            token, kind = guess
            self._guesses[kind] += 1
            if token == text[-1]:
                self._right_guesses[kind] += 1
        for followers in (self._own[row], self._common):
            _note(followers, keys, text[-1])

    def forget(self, row: int) -> None:
        self._own.pop(row, None)

    def draft(self, row: int, text: Sequence[int], most: int, least_chance: float) -> list[int]:
        """Return up to `most` tokens after `text`, as long as all are right with at least that chance."""
        tail = list(text[-ORDERS[0] :])
        known, chance = len(tail), 1.0
        for _ in range(min(most, LONGEST_DRAFT)):
            if not (guess := self._guess(row, _keys(tail, len(tail)))):
                break
            token, kind = guess
            chance *= self._chance(kind)
            if chance < least_chance:
                break
            tail.append(token)
        return tail[known:]

    def _guess(self, row: int, keys: Sequence[int]) -> tuple[int, GuessKind] | None:
        for order, key in zip(ORDERS, keys, strict=True):
            for followers in (self._own[row], self._common):
                if key in followers:
                    token, streak = followers[key]
                    return token, (order, followers is not self._common, streak)
        return None

    def _chance(self, kind: GuessKind) -> float:
        """Return the chance that this kind of guess is right.

        Until there is a record, a longer match is trusted more.
        """
        order = kind[0]
        return (self._right_guesses[kind] + 4 * order / (order + 2)) / (self._guesses[kind] + 4)


def _keys(text: Sequence[int], place: int) -> list[int]:
    """Return the hash of each n-gram that ends before `place`, one for each of `ORDERS`."""
    tail = tuple(text[max(place - ORDERS[0], 0) : place])
    return [hash(tail[-order:]) for order in ORDERS]


def _note(followers: Followers, keys: Sequence[int], token: int) -> None:
    for key in keys:
        last, streak = followers.get(key, (token, 0))
        followers[key] = token, min(streak + 1, 3) if last == token else 0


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
