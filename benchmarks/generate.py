"""Times `chain` solutions through astray and through lm-eval's `generate_until`, and compares the texts.

Both get the same model, dtype, threads, prompt text, stop strings and token limit. Loading and a
warm-up are not timed for either. The problems are the first that use one set of worked examples, as in a
call of a run. Running those examples once is part of astray's time.

lm-eval runs at the batch size, of 1, 2, 4 and so on, with the lowest predicted time: that of the prompts, and
that of a step for each token of each batch's longest reply. A step is timed at every size, on copies of real
keys and values. Prompts are timed alone and as a padded pair, which stands for larger batches.
"""

import argparse
import statistics
import sys
import time
from collections.abc import Sequence

import torch
from lm_eval.api.instance import Instance
from lm_eval.models.huggingface import HFLM
from peer import add_model_options, emit, open_lm_eval
from torch import Tensor
from transformers import DynamicCache

from astray.experiments.base import Arm
from astray.experiments.trials import trials_of
from astray.models.base import GenerateRequest
from astray.models.hf import open_hf
from astray.models.hf.source import locate

PROBE_STEPS = 5


def requests_of(arm: Arm, index: int) -> list[GenerateRequest]:
    return [trial.request for trial in trials_of(arm, index)]


def time_astray(
    options: argparse.Namespace, requests: Sequence[GenerateRequest], warm_up: GenerateRequest
) -> tuple[float, list[str], list[str]]:
    """The seconds, the replies, and the prompts as the model saw them."""
    backend = open_hf(options.model, device=options.device, dtype=options.dtype)
    backend.prepare([warm_up])
    start = time.perf_counter()
    texts = [completion.text for completion in backend.generate(requests)]
    return time.perf_counter() - start, texts, [backend.renderer.text(each.prompt) for each in requests]


def generate_until(model: HFLM, prompts: Sequence[str], like: GenerateRequest, batch_size: int) -> list[str]:
    model.batch_size_per_gpu = batch_size
    settings = {"until": list(like.stop), "max_gen_toks": like.max_tokens, "do_sample": False}
    instances = [Instance("generate_until", {}, (prompt, settings), 0) for prompt in prompts]
    return model.generate_until(instances, disable_tqdm=True)


def time_pass(model: HFLM, ids: Tensor, mask: Tensor, cache: DynamicCache) -> float:
    start = time.perf_counter()
    model.model(input_ids=ids, attention_mask=mask, cache=cache, logits_to_keep=1)
    return time.perf_counter() - start


@torch.no_grad()
def predict_seconds(model: HFLM, prompts: Sequence[str], replies: Sequence[str]) -> dict[int, float]:
    """lm-eval's time at each batch size. All are tried, because 8 can beat 1 where 2 does not."""
    # The order in which lm-eval batches them.
    pairs = sorted(
        zip(prompts, replies, strict=True), key=lambda each: (-len(model.tok_encode(each[0])), each[0])
    )
    steps = [len(model.tok_encode(reply, add_special_tokens=False)) for _, reply in pairs]
    predicted = {}
    for size in (1 << power for power in range(len(prompts).bit_length())):
        if size <= 2:
            ids, mask = model.tok_batch_encode([pairs[0][0], pairs[-1][0]][:size])
            cache = DynamicCache(config=model.model.config)
            prompt_seconds = time_pass(model, ids, mask, cache) / size
        else:
            cache.batch_repeat_interleave(2)
            mask = mask.repeat_interleave(2, dim=0)
        step_seconds = []
        for _ in range(PROBE_STEPS):
            mask = torch.nn.functional.pad(mask, (0, 1), value=1)
            step_seconds.append(time_pass(model, ids[:1, -1:].expand(size, 1), mask, cache))
        passes = sum(max(steps[start : start + size]) for start in range(0, len(steps), size))
        predicted[size] = prompt_seconds * len(prompts) + statistics.median(step_seconds) * passes
    return predicted


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--problems", type=int, default=4, help="each has 4 twins (default: 4)")
    add_model_options(parser)
    options = parser.parse_args()
    if options.problems < 1 or (options.batch_size is not None and options.batch_size < 1):
        parser.error("--problems and --batch-size must be at least 1")

    arm = Arm(experiment="chain", n=300)
    indices = [number * arm.example_sets for number in range(options.problems)]
    requests = [request for index in indices for request in requests_of(arm, index)]
    # From another example set, so that the self-check leaves nothing useful in the cache.
    warm_up, like = requests_of(arm, 1)[0], requests[0]

    print(f"{options.problems} problems that share one example set. Timing astray…", file=sys.stderr)
    our_seconds, ours, prompts = time_astray(options, requests, warm_up)
    model = open_lm_eval(locate(options.model), options.device, options.dtype)
    generate_until(model, [prompts[0][-400:]], like._replace(max_tokens=2), 1)
    predicted = {} if options.batch_size else predict_seconds(model, prompts, ours)
    size = options.batch_size or min(predicted, key=predicted.__getitem__)
    print(f"astray took {our_seconds:.1f} s. Timing lm-eval at batch size {size}…", file=sys.stderr)
    start = time.perf_counter()
    theirs = generate_until(model, prompts, like, size)
    their_seconds = time.perf_counter() - start

    different = [(a, b) for a, b in zip(ours, theirs, strict=True) if a != b]
    # In half precision, any two ways of batching part at near ties.
    if different and options.dtype == "float32":
        sys.exit(
            f"{len(different)} of {len(ours)} replies differ, so the times cannot be compared. The first:\n"
            f"astray:  {different[0][0]!r}\nlm-eval: {different[0][1]!r}"
        )
    emit(
        "generate_vs_lm_eval",
        their_seconds / our_seconds,
        astray_seconds=round(our_seconds, 2),
        lm_eval_seconds=round(their_seconds, 2),
        lm_eval_batch_size=size,
        lm_eval_predicted_seconds={each: round(seconds) for each, seconds in predicted.items()},
        replies=len(ours),
        different_replies=len(different),
        reply_tokens=sum(len(model.tok_encode(text, add_special_tokens=False)) for text in ours),
        max_tokens=like.max_tokens,
        model=options.model,
        device=options.device,
        dtype=options.dtype,
        problems=options.problems,
        example_sets=1,
        threads=torch.get_num_threads(),
    )


if __name__ == "__main__":
    main()
