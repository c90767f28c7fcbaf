"""The requests that the scoring benchmarks send, and the arithmetic that they need."""

import statistics
import time
from collections.abc import Sequence

import torch
from transformers import PreTrainedConfig

from astray.experiments.base import Arm
from astray.models.base import ScoreRequest
from astray.models.hf.tokens import Encoded
from astray.trials.requests import ForkTrial, trials_of

ARM = Arm(experiment="stepwise", n=300)
PROBLEMS_A_SET = ARM.n // ARM.example_sets


def problems(count: int, example_set: int = 0) -> list[list[ForkTrial]]:
    """The first problems of a default run that have this set of worked examples, in the run's order."""
    return [trials_of(ARM, example_set + number * ARM.example_sets) for number in range(count)]


def two_candidates(trial: ForkTrial) -> ScoreRequest:
    """The fork's right premise and its distractor, each through the last verb."""
    request, verbs = trial.score_request(), len(trial.verbs)
    premises = (trial.fork.right, trial.fork.distractors[0])
    return request._replace(candidates=tuple(request.candidates[(each + 1) * verbs - 1] for each in premises))


def needed_operations(config: PreTrainedConfig, requests: Sequence[Encoded]) -> int:
    """Multiplications and additions in the matrix products of a Llama-like model, after the examples.

    Each distinct prefix counts once and attends to its own tokens. Where no logits are read, the last
    layer needs only keys and values.
    """
    fed, read = set(), set()
    for request in requests:
        for ending in request.endings:
            text = request.stem + ending
            fed |= {text[:end] for end in range(request.reusable + 1, len(text))}
            read |= {text[:end] for end in range(len(request.stem), len(text))}
    width, heads = config.hidden_size, config.num_attention_heads
    head_size = getattr(config, "head_dim", None) or width // heads
    stored = 2 * width * config.num_key_value_heads * head_size

    def rest(prefix: tuple[int, ...]) -> int:
        return 2 * heads * head_size * (width + len(prefix)) + 3 * width * config.intermediate_size

    layers = config.num_hidden_layers
    products = sum(layers * stored + (layers - 1) * rest(prefix) for prefix in fed)
    return 2 * (products + sum(rest(prefix) + width * config.vocab_size for prefix in read))


def matmul_rate(device: str, dtype: str) -> float:
    """Operations a second in large square products, at the size and layout that are fastest."""
    rates = []
    for size in (1024, 2048) if device == "cpu" else (4096, 8192):
        left, right = torch.randn(2, size, size, device=device).to(getattr(torch, dtype))
        for other in (right, right.T):
            seconds = []
            for _ in range(7):
                start = time.perf_counter()
                (left @ other)[0, 0].item()
                seconds.append(time.perf_counter() - start)
            rates.append(2 * size**3 / statistics.median(seconds))
    return max(rates)
