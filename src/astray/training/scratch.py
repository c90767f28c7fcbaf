"""This module trains a small network from scratch, with a tokenizer of its own.

The tokenizer reduces a premise to three tokens, and so too the question with the step's opening clause:

    Context: Peggy has 5 apples.                 Context: Peggy # .
    Judy's son has 2 more apples than Peggy.     Judy's son Peggy .
    Question: How many apples does Rob have?     Rob
    Answer: Peggy has 5 apples, and              Peggy and

Only words that are listed here are dropped. Any other becomes the unknown token, which is refused.

A step's problems are made directly as token ids, since tokenizing their text would take longer than the step.
A context is a stem and a fork into two equal branches. Every node of both branches is asked about in one pass:
each question sees the context and itself.
"""

from collections.abc import Iterable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from tokenizers import Regex, Tokenizer, models, normalizers, pre_tokenizers
from torch import Tensor, nn
from torch.nn import functional
from transformers import LlamaConfig, LlamaForCausalLM, PreTrainedTokenizerFast

from astray.models.hf.checkpoints import FROM_SCRATCH
from astray.task.domains import DOMAINS
from astray.task.domains.counting import ASIDE
from astray.task.english import PAPER_NAMES, RELATIVES
from astray.training.folder import NetworkRecipe
from astray.training.trainer import LessonResult, clip_gradients, resume_from, save_model

_MARKS = ("[UNK]", "[END]", "Context:", "#", ".", "and", "has", "doesn't")
TOKENS = (*PAPER_NAMES, *_MARKS, *(f"{name}'s {word}" for name in PAPER_NAMES for word in RELATIVES))
END, START, NUMBER, STOP, AND, HAS = map(TOKENS.index, ("[END]", "Context:", "#", ".", "and", "has"))
FIRST_RELATIVE = len(PAPER_NAMES) + len(_MARKS)
WINDOW = 1 + 3 * len(PAPER_NAMES) + 3 + 2
"""This is room for a premise about each name, the question and a candidate.

A larger problem has names with no token.
"""

_THINGS = f"(?:{'|'.join(topic.name for topic in DOMAINS['apples'])})"
_REPLACED = (
    (r"\A[\s\S]*\n(?=Context:[^\n]*\nQuestion:[^\n]*\nAnswer:)", ""),  # The instruction and worked examples.
    (r"Answer:[\s\S]*\n", ""),  # The forced steps.
    (ASIDE, ""),
    (rf"(?:has|doesn't have) \d+ (?:more|fewer) {_THINGS} than ", ""),
    (rf"has \d+ {_THINGS}(?=\.)", "#"),
    (rf"has \d+ {_THINGS}, (?=and)", ""),
    (rf"Question: How many {_THINGS} does| have\?", ""),
)


def new_tokenizer() -> PreTrainedTokenizerFast:
    tokenizer = Tokenizer(models.WordLevel({token: place for place, token in enumerate(TOKENS)}, "[UNK]"))
    tokenizer.normalizer = normalizers.Sequence(
        [normalizers.Replace(Regex(pattern), kept) for pattern, kept in _REPLACED]
    )
    tokenizer.pre_tokenizer = pre_tokenizers.Split(Regex(r"\w+'s \w+|[^\s.]+|\."), "removed", invert=True)
    return PreTrainedTokenizerFast(
        tokenizer_object=tokenizer, unk_token="[UNK]", eos_token="[END]", model_max_length=WINDOW
    )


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


WIDTH = 64
_VERB_WEIGHT = 0.2


class Network(nn.Module):
    """This is a stock Llama. While it trains, a relative's embedding is made from the namesake's and the word's.

    So what it learns of `Judy's son` holds for `Rob's son` too.
    """

    def __init__(self, recipe: NetworkRecipe) -> None:
        super().__init__()
        self._helper = recipe.helper
        self.llama = _new_llama(recipe)
        self.plain = nn.Parameter(0.2 * torch.randn(FIRST_RELATIVE, WIDTH))
        self.of_namesake = nn.Parameter(_rotation())
        self.words = nn.Parameter(0.1 * torch.randn(len(RELATIVES), WIDTH))
        self._of_reference = _rotation()

    def embeddings(self) -> Tensor:
        namesakes = self.plain[: len(PAPER_NAMES)] @ self.of_namesake
        return torch.cat([self.plain, (namesakes[:, None] + self.words).flatten(0, 1)])

    def exported(self) -> LlamaForCausalLM:
        self.llama.model.embed_tokens.weight.data.copy_(self.embeddings().detach())
        return self.llama

    def forward(self, batch: TrainingBatch) -> tuple[Tensor, Tensor]:
        """Return the loss, and for each context and question the log-probability of the right head and of its rival."""
        tokens, ancestors = torch.from_numpy(batch.tokens), torch.from_numpy(batch.ancestors)
        table = self.embeddings()
        passed = self.llama.model(
            inputs_embeds=functional.embedding(tokens, table),
            position_ids=torch.from_numpy(batch.positions)[None],
            attention_mask=torch.from_numpy(batch.visible)[None, None],
            output_hidden_states=True,
        )
        last = passed.last_hidden_state
        heads = torch.stack([ancestors[..., -1], torch.from_numpy(batch.rival)], dim=-1)
        scores = (last[:, batch.asked] @ table.T).log_softmax(-1).gather(-1, heads)
        # The second term is for staying at the fork, which can be learned however far the goal is.
        loss = -scores[..., 0].mean() - scores.logsumexp(-1).mean()
        loss += _VERB_WEIGHT * _cross_entropy(last[:, -1], table, torch.full((len(tokens),), HAS))
        if self._helper:
            loss += self._helper * self._helper_loss(batch, passed.hidden_states, table)
        return loss, scores.detach()

    def _helper_loss(self, batch: TrainingBatch, states: tuple[Tensor, ...], table: Tensor) -> Tensor:
        """Teach layer 1 to gather each premise's two names, and layer k + 1 to name the goal's k-th ancestor."""
        norm, tokens = self.llama.model.norm, torch.from_numpy(batch.tokens)
        # After the start token, each premise or question is three tokens: a subject, a reference and an end.
        subjects, references = tokens[:, 1:-1:3], tokens[:, 2:-1:3]
        ends = norm(states[1][:, 3:-1:3])
        loss = _cross_entropy(ends, table, subjects)
        loss += _cross_entropy(ends @ self._of_reference, table, references)
        loss += _cross_entropy(
            norm(states[1][:, batch.asked]), table, torch.from_numpy(batch.ancestors[..., 0])
        )
        # The last layer's hop is the answer itself.
        for hops, state in enumerate(states[2:-1], 1):
            if (far := batch.distance > hops).any():
                wanted = torch.from_numpy(batch.ancestors[..., hops][far])
                loss += _cross_entropy(norm(state[:, batch.asked][torch.from_numpy(far)]), table, wanted)
        return loss


def _cross_entropy(states: Tensor, table: Tensor, wanted: Tensor) -> Tensor:
    return functional.cross_entropy(states.flatten(0, -2) @ table.T, wanted.flatten())


def _rotation() -> Tensor:
    return nn.init.orthogonal_(torch.empty(WIDTH, WIDTH))


@torch.no_grad()
def _new_llama(recipe: NetworkRecipe) -> LlamaForCausalLM:
    settings = {
        "vocab_size": len(TOKENS),
        "hidden_size": WIDTH,
        "intermediate_size": 2 * WIDTH,
        "num_hidden_layers": recipe.layers,
        "num_attention_heads": 2,
        "max_position_embeddings": WINDOW,
        # Most of a head's dimensions then hardly turn, and can match names wherever they stand.
        "rope_parameters": {"rope_type": "default", "rope_theta": 1e6},
        "attention_bias": True,
        "initializer_range": 0.1,
        "tie_word_embeddings": True,
        "use_cache": False,
        "bos_token_id": None,
        "eos_token_id": END,
        FROM_SCRATCH: recipe.in_words(),
    }
    llama = LlamaForCausalLM(LlamaConfig.from_dict(settings))
    llama.model.embed_tokens.requires_grad_(False)
    llama.model.norm.weight.fill_(0.5)
    weights = dict(llama.model.layers.named_parameters())
    for layer in range(recipe.layers):
        # Each head starts out leaning to tokens like its own and copying them, so that look-ups are learned sooner.
        query, key, value, output = (weights[f"{layer}.self_attn.{part}_proj.weight"] for part in "qkvo")
        key.copy_(0.7 * (query + key))
        output.copy_(0.5 * value.T)
        weights[f"{layer}.mlp.down_proj.weight"].zero_()
    return llama


_MOMENTUM, _DECAY = 0.9, 0.03
_NEWTON_SCHULZ = (3.4445, -4.775, 2.0315)


class Muon:
    """This optimizer steps along the orthogonalized momentum (Jordan et al., 2024).

    Matrices of one shape are stacked and stay in float32. torch's own takes them one by one in bfloat16,
    which many processors only emulate.
    """

    def __init__(self, matrices: Iterable[Tensor]) -> None:
        shapes: dict[torch.Size, list[Tensor]] = {}
        for matrix in matrices:
            shapes.setdefault(matrix.shape, []).append(matrix)
        self._groups = list(shapes.values())
        self.momenta = [torch.zeros(len(group), *shape) for shape, group in shapes.items()]

    @torch.no_grad()
    def step(self, rate: float) -> None:
        for group, momentum in zip(self._groups, self.momenta, strict=True):
            gradients = torch.stack([matrix.grad for matrix in group if matrix.grad is not None])
            momentum.lerp_(gradients, 1 - _MOMENTUM)
            updates = _orthogonalized(gradients.lerp(momentum, _MOMENTUM))
            for matrix, update in zip(group, updates, strict=True):
                matrix.mul_(1 - _DECAY * rate).add_(update, alpha=-rate)


def _orthogonalized(stack: Tensor) -> Tensor:
    if stack.shape[1] > stack.shape[2]:
        return _orthogonalized(stack.mT).mT
    a, b, c = _NEWTON_SCHULZ
    stack = stack / (stack.norm(dim=(1, 2), keepdim=True) + 1e-7)
    for _ in range(5):
        square = stack @ stack.mT
        stack = a * stack + (b * square + c * square @ square) @ stack
    return stack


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
