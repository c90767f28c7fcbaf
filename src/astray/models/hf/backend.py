"""The `hf:` backend."""

import logging
import math
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path

import torch
import transformers
from transformers import PreTrainedConfig, PreTrainedModel, PreTrainedTokenizerBase

from astray.errors import AstrayError, UsageError
from astray.models.base import REASONING_TOKENS, Completion, GenerateRequest, Request, ScoreRequest
from astray.models.hf import thinking_refusal
from astray.models.hf.checkpoints import stated_step
from astray.models.hf.counting import counted
from astray.models.hf.decoding import BatchGenerator
from astray.models.hf.devices import devices_of, place
from astray.models.hf.estimates import Estimator
from astray.models.hf.fallbacks import PlainScorer
from astray.models.hf.generation import PlainGenerator, chooser
from astray.models.hf.generation_check import choose_generator
from astray.models.hf.internals import ModelInternals
from astray.models.hf.loading import load_config, load_model, load_tokenizer, window_of
from astray.models.hf.memory import out_of_memory
from astray.models.hf.network import FROM_SCRATCH
from astray.models.hf.network_tokens import NetworkEncoder
from astray.models.hf.rendering import Renderer
from astray.models.hf.replies import ReplyBuilder, end_tokens, require_even_thinking
from astray.models.hf.selfcheck import Scorer, choose_scorer, require_finite
from astray.models.hf.source import Source, silenced
from astray.models.hf.tokens import Encoded, EncodedPrompt, Encoder
from astray.models.hf.tree import TreeScorer
from astray.models.hf.weights import make_plain

log = logging.getLogger(__name__)


class TransformersModel(ABC):
    """This is a causal language model in this process. A subclass says where its weights come from."""

    def __init__(
        self,
        name: str,
        config: PreTrainedConfig,
        tokenizer: PreTrainedTokenizerBase,
        device: str,
        prompt_format: str,
        effort: str | None,
        fixed_tokens: bool,
    ) -> None:
        self._name, self._config, self._tokenizer, self._device = name, config, tokenizer, device
        self._effort = effort
        self.renderer = Renderer(tokenizer, prompt_format, effort)
        room = REASONING_TOKENS if self.renderer.effort.thinks and not fixed_tokens else 0
        self._origin: dict[str, str] = {}
        if how_trained := getattr(config, FROM_SCRATCH, None):
            self._origin[FROM_SCRATCH] = str(how_trained)
            self._encoder: Encoder = NetworkEncoder(tokenizer, self.renderer)
        else:
            self._encoder = Encoder(tokenizer, self.renderer, window_of(config), room)
        self._scorer: Scorer | None = None
        self._generator: BatchGenerator | PlainGenerator | None = None
        self._self_check: dict[str, str] = {}
        self.tokens = Counter[str]()
        """This says how many tokens `score` and `generate` have put through the model. The self-check is left out."""

    @abstractmethod
    def _weights_identity(self) -> Mapping[str, str]:
        """Return the revision and dtype."""

    @abstractmethod
    def _load_model(self) -> PreTrainedModel: ...

    @abstractmethod
    def estimator(self) -> Estimator:
        """Return an estimator of the time and memory of calls on this machine. It does not load the weights."""

    @property
    def identity(self) -> Mapping[str, str]:
        effort = {"reasoning_effort": self._effort} if self._effort else {}
        return {**self._weights_identity(), "prompt_format": self.renderer.name, **effort, **self._origin}

    @property
    def details(self) -> Mapping[str, str]:
        versions = {"torch": str(torch.__version__), "transformers": transformers.__version__}
        levels = {"reasoning_levels": note} if (note := self.renderer.effort.note) else {}
        return {"device": self._device, **levels, **self._self_check, **versions}

    def refusal(self, protocol: str) -> str | None:
        return thinking_refusal(self._effort, protocol)

    def prepare(self, requests: Iterable[Request]) -> None:
        longest = self._encoder.check(requests)
        with self._running():
            if scored := [each for each in longest if isinstance(each, Encoded)]:
                self._scorer = self._scorer or self._load(max(scored, key=lambda each: each.length))
            if prompts := [each for each in longest if isinstance(each, EncodedPrompt)]:
                self._generator = self._generator or self._load_generator(prompts)

    def score(self, requests: Sequence[ScoreRequest]) -> list[list[float]]:
        encoded = [self._encoder.encode(request) for request in requests if request.candidates]
        if not encoded:
            return [[] for _ in requests]
        longest = max(encoded, key=lambda each: each.length)
        with self._running():
            self._scorer = self._scorer or self._load(longest)
            scorer = self._plain if longest.length > _cacheable_length(self._config) else self._scorer
            with counted(self._model, self.tokens, "score"):
                scores = scorer.score(encoded)
        require_finite(scores)
        rows = iter(scores)
        return [next(rows) if request.candidates else [] for request in requests]

    def generate(self, requests: Sequence[GenerateRequest]) -> list[Completion]:
        prompts = [self._encoder.encode_prompt(request) for request in requests]
        if not prompts:
            return []
        with self._running():
            generator = self._generator = self._generator or self._load_generator(prompts)
            if max(prompt.length for prompt in prompts) > _cacheable_length(self._config):
                generator = PlainGenerator(self._model)
            ends = end_tokens(self._model, self._tokenizer)
            opened = self.renderer.opened_block
            replies = [
                ReplyBuilder(request._replace(max_tokens=prompt.max_tokens), self._tokenizer, ends, opened)
                for request, prompt in zip(requests, prompts, strict=True)
            ]
            choosers = [
                chooser(one.add, asked.sampling) for one, asked in zip(replies, requests, strict=True)
            ]
            with counted(self._model, self.tokens, "generate"):
                generator.generate(prompts, choosers)
        completions = [reply.completion for reply in replies]
        require_even_thinking(requests, completions)
        return completions

    @contextmanager
    def opened(self, requests: Iterable[ScoreRequest]) -> Iterator[ModelInternals]:
        """Give direct access to the model, checked on these requests. Gradients are on."""
        self.prepare(requests)
        if not isinstance(self._scorer, TreeScorer):
            raise UsageError(
                f"{self._name} ({self._config.model_type}) cannot run a prefix tree, which this needs. "
                "Choose a model of ordinary attention layers, such as a Llama, Qwen or GPT-2."
            )
        with self._running(), torch.inference_mode(False):
            make_plain(self._model)
            yield ModelInternals(self._model, self._tokenizer, self.renderer, self._encoder)

    def _load_generator(self, prompts: Sequence[EncodedPrompt]) -> BatchGenerator | PlainGenerator:
        probe = max(prompts, key=lambda each: len(each.stem)).probe
        self._scorer = self._scorer or self._load(probe)
        generator = choose_generator(self._model, self._scorer, probe)
        self._self_check["generation_path"] = generator.name
        return generator

    def _load(self, longest: Encoded) -> Scorer:
        if note := self.renderer.effort.note:
            log.warning("Thinking is on, but %s.", note)
        self._model = model = self._load_model()
        self._device = devices_of(model)
        known = getattr(self._config.get_text_config(), "vocab_size", math.inf)
        if max(max(ids) for ids in (longest.stem, *longest.endings)) >= known:
            raise UsageError(
                f"The tokenizer of {self._name} has tokens that its model lacks. "
                "Save the model with its own tokenizer."
            )
        self._plain = PlainScorer(model)
        scorer, error = choose_scorer(model, longest._replace(prunable=()))
        self._self_check = {"scoring_path": scorer.name, "self_check_error": f"{error:.1e}"}
        return scorer

    @contextmanager
    def _running(self) -> Iterator[None]:
        try:
            with torch.inference_mode(), silenced("transformers"):
                yield
        except Exception as error:
            if not out_of_memory(error):
                raise
            raise AstrayError(
                f"{self._name} does not fit in the memory of {self._device}. "
                "Use --dtype bfloat16, more GPUs with --device auto, or a smaller model."
            ) from error


class HFModel(TransformersModel):
    """This is a model from the hub or a folder."""

    def __init__(
        self,
        source: Source,
        device: str,
        dtype: str,
        prompt_format: str,
        effort: str | None = None,
        fixed_tokens: bool = False,
    ) -> None:
        self._source = source
        self._named = source.adapter.source if source.adapter else source
        self._placement = place(device, dtype)
        config, device = load_config(source), str(self._placement.device)
        tokenizer = load_tokenizer(source)
        super().__init__(self._named.name, config, tokenizer, device, prompt_format, effort, fixed_tokens)

    @property
    def details(self) -> Mapping[str, str]:
        step = None if self._named.on_hub else stated_step(Path(self._named.name))
        trained = {} if step is None else {"step": str(step)}
        base = {"base_model": self._source.name} if self._source.adapter else {}
        return {"device": self._device, **trained, **base, **super().details}

    def estimator(self) -> Estimator:
        merged = bool(self._source.adapter)
        return Estimator(self._config, self._encoder, self._placement, loaded=False, merged=merged)

    def _weights_identity(self) -> Mapping[str, str]:
        base = {"base_revision": self._source.revision} if self._source.adapter else {}
        return {"revision": self._named.revision, **base, "dtype": self._placement.dtype}

    def _load_model(self) -> PreTrainedModel:
        log.info("Loading %s on %s…", self._name, self._device)
        return load_model(self._source, self._config, self._placement)


def _cacheable_length(config: PreTrainedConfig) -> float:
    """Return the longest text whose keys can be cached. Past it, LongRoPE encodes every position anew."""
    rope = getattr(config.get_text_config(), "rope_parameters", None) or {}
    return (
        float(rope["original_max_position_embeddings"]) if rope.get("rope_type") == "longrope" else math.inf
    )
