"""This is the client of Google's Gemini API.

It uses the Developer API, and not Vertex AI. What each model accepts, and the wording of errors, come from the
SDK's source and the published documentation. The thinking budgets that stand for efforts before Gemini 3 are
astray's own choice.
"""

import json
import re
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, Literal, cast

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
    TransientError,
    Usage,
    Written,
    checked,
    count_of,
    error_for,
    finish_of,
    past_window,
    rate_of,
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
from astray.tool_use import ToolCall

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
_MALFORMED = "MALFORMED_FUNCTION_CALL"
_UNSIGNED = "skip_thought_signature_validator"
"""Google documents this as the signature of a call that the model did not make itself."""
_FILTERS = ("SAFETY", "RECITATION", "LANGUAGE", "BLOCKLIST", "PROHIBITED_CONTENT", "SPII", "MODEL_ARMOR")
_FINISHES: dict[str, Finish] = {
    "STOP": "stop",
    _MALFORMED: "stop",
    "MAX_TOKENS": "length",
    "CONTINUATION": "length",
    **dict.fromkeys(_FILTERS, "refused"),
}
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
        None if address.is_providers else {"X-Goog-Api-Key": secret},
        lambda http: Sdk(
            vertexai=False,
            api_key=secret,
            http_options=HttpOptions(
                base_url=address.bare,
                timeout=max(1, round(connection.timeout * 1000)),
                httpx_client=http,
                extra_body=dict(connection.extra_body) or None,
                # Or each SDK client would load the certificates again, for transports that go unused.
                client_args={"verify": pool.trust},
                async_client_args={"verify": pool.trust, "ssl": pool.trust},
            ),
        ),
    )
    return _GeminiClient(connection, address, pool, key)


def thinks_by_default(model: str) -> bool:
    version = _version(model)
    return version >= ((3, 0) if "lite" in model else (2, 5)) if version else "gemini" in model


def _contents(prompt: Prompt) -> list["types.Content"]:
    from google.genai.types import Content

    turns: list[tuple[str, list[Any]]] = [("user", [{"text": prompt.shared + prompt.user}])]
    for turn in prompt.turns:
        calls = [
            {"function_call": {"name": call.name, "args": call.parsed}, "thought_signature": _UNSIGNED}
            for call in turn.calls
        ]
        results = []
        for call, result in zip(turn.calls, turn.results, strict=True):
            id = call.id if turn.native and call.id else None
            results.append(
                {"function_response": {"id": id, "name": call.name, "response": {"output": result}}}
            )
        turns += [("model", json.loads(turn.native) if turn.native else calls), ("user", results)]
    if prompt.prefill:
        turns.append(("model", [{"text": prompt.prefill}]))
    # Signatures are base64 in JSON, which only this way of reading decodes.
    return [Content.model_validate_json(json.dumps({"role": role, "parts": parts})) for role, parts in turns]


def _usage_of(counts: "types.GenerateContentResponseUsageMetadata | None") -> tuple[Usage, bool]:
    """Return the usage, and whether its parts add up to its total. The API leaves out a count of zero."""
    if counts is None:
        return Usage(), True
    prompt, total = count_of(counts.prompt_token_count), count_of(counts.total_token_count)
    thoughts = count_of(counts.thoughts_token_count)
    output = count_of(counts.candidates_token_count) + thoughts
    usage = Usage(
        input=prompt,
        output=max(output, total - prompt if prompt else 0),
        cache_read=count_of(counts.cached_content_token_count),
        reasoning=thoughts,
        rate=rate_of(counts.service_tier and counts.service_tier.value),
    )
    return usage, total == prompt + output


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
        self.refuses_overflow = address.is_official or is_gemini
        self.reasons = self._effort != "none" if self._effort else thinks_by_default(model)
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
            written, has_content = self._pool.call(lambda sdk: self._stream(sdk, request.prompt, sent))
        except StatusError as error:
            meaning = error.settled_as(_service_error(error, self.key))
            if isinstance(meaning, RejectedError):
                raise_if_unsampled(error, request)
                self._raise_for_tier(error)
                self._raise_for_setting(error, sent)
            raise meaning from None
        self._has_thought |= service_reports_thinking(written)
        # A stop string at the very start leaves no parts, just like a fault. Without them, the two differ.
        if not has_content and written.finish_reason == "stop" and "stop_sequences" in sent:
            raise UnwantedError("stop_sequences")
        return checked(written, has_content=has_content, effort=self._effort)

    def _stream(self, sdk: "genai.Client", prompt: Prompt, sent: Mapping[str, Any]) -> tuple[Written, bool]:
        """Return the reply, and whether it has content."""
        # Either of these would let the SDK send further requests, which the cap does not cover.
        config = {**sent, "automatic_function_calling": {"disable": True}, "automatic_continuation": False}
        if prompt.system:
            config["system_instruction"] = prompt.system
        if prompt.tools:
            config["tools"] = [
                {"function_declarations": [tool.declaration["function"] for tool in prompt.tools]}
            ]
        parts: list[types.Part] = []
        counts = finish = blocked = None
        served = ""
        for chunk in sdk.models.generate_content_stream(
            model=self._model,
            contents=cast("types.ContentListUnionDict", _contents(prompt)),
            config=cast("types.GenerateContentConfigDict", config),
        ):
            counts, served = chunk.usage_metadata or counts, chunk.model_version or served
            blocked = (chunk.prompt_feedback and chunk.prompt_feedback.block_reason) or blocked
            for candidate in (chunk.candidates or [])[:1]:
                parts += (candidate.content and candidate.content.parts) or []
                finish = candidate.finish_reason or finish
        texts = [part.text for part in parts if part.text is not None and not part.thought]
        usage, is_whole = _usage_of(counts)
        ended = "refused" if blocked else finish_of(finish and finish.value, _FINISHES, usage)
        why = blocked or finish
        called = [part.function_call for part in parts if part.function_call]
        calls = tuple(ToolCall.of(one.name or "", one.args or {}, one.id or "") for one in called)
        native = (
            json.dumps([part.model_dump(mode="json", exclude_none=True) for part in parts]) if calls else ""
        )
        if finish and finish.value == _MALFORMED and not calls:
            calls = (ToolCall("malformed_call", ""),)  # The API withholds what the model wrote.
        written = Written(
            text="".join(texts),
            finish_reason=ended,
            usage=usage,
            sent=self._with_extras(sent),
            reasoning="".join(part.text for part in parts if part.text and part.thought),
            served=served,
            summarised=summarises(self._model),
            counts_reasoning=is_whole,
            refusal=why.value if why and ended == "refused" else "",
            calls=calls,
            native=native,
        )
        return written, bool(texts)

    def _settings(self, request: GenerateRequest, unwanted: frozenset[str]) -> dict[str, Any]:
        sent: dict[str, Any] = {"max_output_tokens": request.max_tokens}
        if self._tier:
            sent["service_tier"] = "standard" if self._tier == "default" else self._tier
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
