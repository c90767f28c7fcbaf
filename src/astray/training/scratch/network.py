"""A new network, and what it is taught."""

import torch
from torch import Tensor, nn
from torch.nn import functional
from transformers import LlamaConfig, LlamaForCausalLM

from astray.models.hf.network import FROM_SCRATCH
from astray.task.names import PAPER_NAMES, RELATIVES
from astray.training.recipe import NetworkRecipe
from astray.training.scratch.batches import TrainingBatch
from astray.training.scratch.vocabulary import END, FIRST_RELATIVE, HAS, TOKENS, WINDOW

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
