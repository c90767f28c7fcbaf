"""This is the client of Google's Gemini API."""

import re
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, Literal, cast

from pydantic import BaseModel, ConfigDict
from pydantic.alias_generators import to_camel

from astray.errors import UsageError, missing_extra
from astray.models.base import GenerateRequest, Prompt, ScoreRequest
from astray.models.remote.client import (
    Client,
    Connection,
    FatalError,
    Finish,
    RejectedError,
    Scored,
    ServiceError,
    TokenCount,
    TransientError,
    Usage,
    Written,
    checked,
    error_for,
    finish_of,
    parse,
    past_window,
    refused_effort,
    service_reports_thinking,
    spent_quota,
    summarises,
)
from astray.models.remote.endpoint import Address, ApiKey, Provider, check_effort, find_key, missing_key
from astray.models.remote.transport import (
    NO_KEY,
    HostedClient,
    Pool,
    StatusError,
    UnwantedError,
    check_default_temperature,
    objects_to,
    raise_if_unsampled,
    raise_if_unwanted,
)

if TYPE_CHECKING:
    from google import genai
    from google.genai import types

PROVIDER = Provider(
    "https://generativelanguage.googleapis.com",
    ("GOOGLE_API_KEY", "GEMINI_API_KEY"),
    "GOOGLE_GEMINI_BASE_URL",
)
"""The keys are in the SDK's order."""
_WHAT = "A gemini: model"
_EFFORTS = ("none", "minimal", "low", "medium", "high", "xhigh")
_BUDGETS = {"minimal": 512, "low": 1024, "medium": 2048, "high": 4096}
"""These are the thinking tokens for each effort, for models that take a budget and not a level."""
_MOST_STOPS = 5
_FILTERS = ("SAFETY", "RECITATION", "LANGUAGE", "BLOCKLIST", "PROHIBITED_CONTENT", "SPII", "MODEL_ARMOR")
_FINISHES: dict[str, Finish] = {"STOP": "stop", "MAX_TOKENS": "length", **dict.fromkeys(_FILTERS, "refused")}
_QUOTA = r'PerDay|limit: 0\b|"quotaValue":\s*"0"|spend(ing)? cap|credits are depleted'
_WINDOW = r"input token count.*exceeds|exceeds the maximum number of tokens"


def connect(connection: Connection) -> Client:
    try:
        from google.genai import Client as Sdk
        from google.genai.types import HttpOptions
    except ImportError as error:
        raise missing_extra(_WHAT, "gemini") from error
    check_effort(connection.reasoning_effort, _EFFORTS)
    address = Address(connection.base_url, PROVIDER)
    key = find_key(connection.key_variable, address)
    if address.is_official and not key.secret:
        raise missing_key(_WHAT, "GEMINI_API_KEY")
    secret = key.secret or NO_KEY
    pool: Pool[genai.Client] = Pool(
        address,
        connection.timeout,
        {"X-Goog-Api-Key": secret},
        lambda http: Sdk(
            vertexai=False,
            api_key=secret,
            http_options=HttpOptions(
                base_url=address.bare,
                timeout=max(1, round(connection.timeout * 1000)),
                httpx_client=http,
                # Or each SDK client would load the certificates again, for transports that go unused.
                client_args={"verify": pool.trust},
                async_client_args={"verify": pool.trust, "ssl": pool.trust},
            ),
        ),
    )
    return _GeminiClient(connection, address, pool, key)


class _Camel(BaseModel):
    model_config = ConfigDict(alias_generator=to_camel)


class _Part(_Camel):
    text: str | None = None
    thought: bool | None = None


class _Content(_Camel):
    parts: list[_Part] | None = None


class _Candidate(_Camel):
    content: _Content | None = None
    finish_reason: str | None = None


class _Feedback(_Camel):
    block_reason: str | None = None


class _GeminiCounts(_Camel):
    prompt_token_count: TokenCount = 0
    candidates_token_count: TokenCount = 0
    thoughts_token_count: TokenCount = 0
    cached_content_token_count: TokenCount = 0
    total_token_count: TokenCount = 0

    @property
    def is_whole(self) -> bool:
        """Return whether the parts add up to the total. The API leaves out a count of zero, so this stands for one."""
        parts = self.prompt_token_count + self.candidates_token_count + self.thoughts_token_count
        return self.total_token_count == parts

    def used(self) -> Usage:
        rest = self.total_token_count - self.prompt_token_count if self.prompt_token_count else 0
        return Usage(
            input=self.prompt_token_count,
            output=max(self.candidates_token_count + self.thoughts_token_count, rest),
            cache_read=self.cached_content_token_count,
            reasoning=self.thoughts_token_count,
        )


class _Response(_Camel):
    candidates: list[_Candidate] | None = None
    prompt_feedback: _Feedback | None = None
    usage_metadata: _GeminiCounts | None = None
    model_version: str | None = None


class _GeminiClient(HostedClient["genai.Client"]):
    def __init__(
        self, connection: Connection, address: Address, pool: "Pool[genai.Client]", key: ApiKey
    ) -> None:
        super().__init__(connection, address, pool, key)
        model = self._model
        version = _version(model)
        is_gemini = "gemini" in model
        # From 3.5 Flash-Lite on there is no prefill, and a temperature is accepted but deprecated.
        # An alias such as gemini-flash-latest is taken for a new model.
        self._is_new = version >= ((3, 5) if "lite" in model else (3, 6)) if version else is_gemini
        self._takes_budget = version is not None and version < (3, 0)
        thinks_by_default = version >= ((3, 0) if "lite" in model else (2, 5)) if version else is_gemini
        self.refuses_overflow = address.is_official or is_gemini
        self.reasons = self._effort != "none" if self._effort else thinks_by_default
        self.prefill: Literal["never", "unknown"] = "never" if self._is_new else "unknown"
        if self._takes_budget and self._effort not in (None, "none", *_BUDGETS):
            raise UsageError(f"{model} takes --reasoning-effort none, {', '.join(_BUDGETS)}.")

    def write(self, request: GenerateRequest) -> Written:
        if request.prompt.prefill and self._is_new:
            raise RejectedError(f"Gemini's API cannot continue a reply of {self._model}.")
        return self._negotiate(lambda unwanted: self._ask(request, unwanted))

    def score(self, request: ScoreRequest) -> Scored:
        raise RejectedError("Gemini's API gives no log-probabilities for a prompt's tokens.")

    def _ask(self, request: GenerateRequest, unwanted: frozenset[str]) -> Written:
        sent = self._settings(request, unwanted)
        try:
            reply = parse(_Response, self._pool.call(lambda sdk: self._generate(sdk, request.prompt, sent)))
        except StatusError as error:
            meaning = _service_error(error, self.key)
            if isinstance(meaning, RejectedError):
                raise_if_unsampled(error, request)
                self._raise_for_setting(error, sent)
            raise meaning from None
        candidate = reply.candidates[0] if reply.candidates else _Candidate()
        parts = (candidate.content and candidate.content.parts) or []
        texts = [part.text for part in parts if part.text is not None and not part.thought]
        blocked = reply.prompt_feedback and reply.prompt_feedback.block_reason
        counts = reply.usage_metadata or _GeminiCounts()
        usage = counts.used()
        written = Written(
            text="".join(texts),
            finish_reason="refused" if blocked else finish_of(candidate.finish_reason, _FINISHES, usage),
            usage=usage,
            sent=sent,
            reasoning="\n\n".join(part.text for part in parts if part.text and part.thought),
            served=reply.model_version or "",
            summarised=summarises(self._model),
            counts_reasoning=counts.is_whole,
        )
        self._has_thought |= service_reports_thinking(written)
        # A stop string at the very start leaves no parts, just like a fault. Without them, the two differ.
        if not texts and written.finish_reason == "stop" and "stop_sequences" in sent:
            raise UnwantedError("stop_sequences")
        return checked(written, has_content=bool(texts), effort=self._effort)

    def _generate(self, sdk: "genai.Client", prompt: Prompt, sent: Mapping[str, Any]) -> str:
        turns = (("user", prompt.shared + prompt.user), ("model", prompt.prefill))
        contents = [{"role": role, "parts": [{"text": text}]} for role, text in turns if text]
        config = {
            **sent,
            "should_return_http_response": True,
            "automatic_function_calling": {"disable": True},
        }
        response = sdk.models.generate_content(
            model=self._model,
            contents=cast("types.ContentListUnionDict", contents),
            config=cast("types.GenerateContentConfigDict", config),
        ).sdk_http_response
        return (response and response.body) or ""

    def _settings(self, request: GenerateRequest, unwanted: frozenset[str]) -> dict[str, Any]:
        sent: dict[str, Any] = {"max_output_tokens": request.max_tokens}
        if self._is_new:
            check_default_temperature(request, f"The temperature is deprecated for {self._model}.")
        elif request.sampling or "temperature" not in unwanted:
            sent["temperature"] = request.sampling.temperature if request.sampling else 0
        if request.sampling and "seed" not in unwanted:
            sent["seed"] = request.sampling.seed
        # A stop string could end the thinking.
        if request.stop and not self.reasons and "stop_sequences" not in unwanted:
            sent["stop_sequences"] = list(request.stop[:_MOST_STOPS])
        thinking: dict[str, Any] = {}
        if (self.reasons or self._has_thought) and "include_thoughts" not in unwanted:
            thinking["include_thoughts"] = True
        if self._effort == "none":
            thinking["thinking_budget"] = 0
        elif self._effort and self._takes_budget:
            thinking["thinking_budget"] = _BUDGETS[self._effort]
        elif self._effort:
            thinking["thinking_level"] = self._effort.upper()
        return sent | ({"thinking_config": thinking} if thinking else {})

    def _raise_for_setting(self, error: StatusError, sent: Mapping[str, Any]) -> None:
        raise_if_unwanted(error, (each for each in ("stop_sequences", "temperature", "seed") if each in sent))
        raise_if_unwanted(error, {"include_thoughts"} & sent.get("thinking_config", {}).keys())
        if "thinking_config" in sent and any(objects_to(error, word) for word in ("thinking", "budget")):
            if self._effort:
                raise refused_effort(error.said, self._effort) from None
            raise UnwantedError("include_thoughts")


def _version(model: str) -> tuple[int, int] | None:
    found = re.search(r"gemini-(\d+)(?:\.(\d+))?", model)
    return (int(found[1]), int(found[2] or 0)) if found else None


def _service_error(error: StatusError, key: ApiKey) -> ServiceError:
    if error.status == 429 and error.mentions(_QUOTA):
        return spent_quota(error.said)
    if error.is_invalid and error.mentions(r"API[_ ]key"):
        return FatalError(f"{error.said} {key.advice}")
    if error.is_invalid and error.mentions("FAILED_PRECONDITION"):
        return FatalError(f"{error.said} Check the project's billing and region.")
    if error.is_invalid and error.mentions(_WINDOW):
        return past_window(error.said)
    meaning = error_for(error.status, error.message, error.headers, key=key)
    delay = re.search(r'"retryDelay":\s*"(\d+(?:\.\d+)?)s"', error.body)
    if delay and isinstance(meaning, TransientError):
        meaning.retry_after = max(float(delay[1]), meaning.retry_after or 0)
    return meaning
