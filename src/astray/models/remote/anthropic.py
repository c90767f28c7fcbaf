"""This is the client of Anthropic's Messages API."""

import re
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, Literal

from pydantic import BaseModel

from astray.errors import UsageError, missing_extra
from astray.models.base import GenerateRequest, Prompt, ScoreRequest
from astray.models.remote.client import (
    Client,
    Connection,
    Finish,
    LimitTooLowError,
    RejectedError,
    Scored,
    ServiceError,
    TokenCount,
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
from astray.models.remote.servers import turns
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
    from anthropic import Anthropic

_TOKEN = "ANTHROPIC_AUTH_TOKEN"
PROVIDER = Provider("https://api.anthropic.com", ("ANTHROPIC_API_KEY", _TOKEN), "ANTHROPIC_BASE_URL")
_WHAT = "An anthropic: model"
_EFFORTS = ("none", "low", "medium", "high", "xhigh", "max")
_BUDGETS = {"low": 1024, "medium": 2048, "high": 4096}
"""These are the thinking tokens for each effort, for models that take a budget and not an effort."""
_WITH_TEMPERATURE = {"anthropic-version": "2023-06-01"}
"""Later versions of the API have no temperature."""
_CACHE_MARK = {"cache_control": {"type": "ephemeral"}}
_FINISHES: dict[str, Finish] = {
    "end_turn": "stop",
    "stop_sequence": "stop",
    "max_tokens": "length",
    "model_context_window_exceeded": "length",
    "refusal": "refused",
}
_QUOTA = r"spend[_ ]limit|usage limits|credit balance|billing_error"
_WINDOW = r"prompt is too long|context (limit|window)"


def connect(connection: Connection) -> Client:
    try:
        from anthropic import Anthropic
    except ImportError as error:
        raise missing_extra(_WHAT, "anthropic") from error
    check_effort(connection.reasoning_effort, _EFFORTS)
    address = Address(connection.base_url, PROVIDER)
    key = find_key(connection.key_variable, address)
    if address.is_official and not key.secret:
        raise missing_key(_WHAT, key.variable)
    secret, is_token = key.secret or NO_KEY, key.variable == _TOKEN
    # The SDK puts a key in Authorization, where a password in the URL would replace it.
    key_headers = {"Authorization": f"Bearer {secret}"} | ({} if is_token else {"X-Api-Key": secret})
    pool = Pool(
        address,
        connection.timeout,
        key_headers,
        lambda http: Anthropic(
            api_key=None if is_token else secret,
            auth_token=secret if is_token else None,
            default_headers=None if is_token else {"X-Api-Key": secret},
            base_url=address.bare,
            timeout=connection.timeout,
            max_retries=0,
            http_client=http,
        ),
    )
    return _AnthropicClient(connection, address, pool, key)


class _ContentBlock(BaseModel):
    type: str
    text: str | None = None
    thinking: str | None = None
    signature: str | None = None


def _is_sealed(block: _ContentBlock) -> bool:
    is_blank = block.type == "thinking" and not (block.thinking or "").strip()
    return block.type == "redacted_thinking" or (is_blank and bool(block.signature))


class _OutputDetails(BaseModel):
    thinking_tokens: TokenCount | None = None


class _AnthropicCounts(BaseModel):
    input_tokens: TokenCount | None = None
    output_tokens: TokenCount | None = None
    cache_read_input_tokens: TokenCount | None = None
    cache_creation_input_tokens: TokenCount | None = None
    output_tokens_details: _OutputDetails | None = None

    def used(self) -> Usage:
        read, wrote = self.cache_read_input_tokens or 0, self.cache_creation_input_tokens or 0
        details = self.output_tokens_details or _OutputDetails()
        prompt = (self.input_tokens or 0) + read + wrote
        return Usage(prompt, self.output_tokens or 0, read, wrote, details.thinking_tokens or 0)


class _AnthropicMessage(BaseModel):
    stop_reason: str | None
    content: list[_ContentBlock] | None = None
    usage: _AnthropicCounts | None = None
    model: str | None = None


class _AnthropicClient(HostedClient["Anthropic"]):
    def __init__(
        self, connection: Connection, address: Address, pool: "Pool[Anthropic]", key: ApiKey
    ) -> None:
        super().__init__(connection, address, pool, key)
        version = _version(self._model)
        is_claude = address.is_official or "claude" in self._model
        # A Claude whose name has no version is taken for a new one.
        self._takes_temperature = version <= (4, 6) if version else not is_claude
        self._takes_budget = version is not None and version < (4, 6)
        thinks_by_default = version >= (5, 0) if version else is_claude
        self._is_claude = self.refuses_overflow = is_claude
        self.reasons = self._effort != "none" if self._effort else thinks_by_default
        self.prefill: Literal["never", "exact", "unknown"] = (
            "never" if self.reasons else "exact" if is_claude else "unknown"
        )
        if self._takes_budget and self.reasons and self._effort not in _BUDGETS:
            raise UsageError(f"{self._model} takes --reasoning-effort none, {', '.join(_BUDGETS)}.")

    def write(self, request: GenerateRequest) -> Written:
        if request.prompt.prefill and self.reasons:
            raise RejectedError("Anthropic's API cannot continue a reply while the model thinks.")
        written = self._negotiate(lambda unwanted: self._ask(request, unwanted))
        return _after(_held_back(request.prompt), written)

    def score(self, request: ScoreRequest) -> Scored:
        raise RejectedError("Anthropic's API gives no log-probabilities.")

    def _ask(self, request: GenerateRequest, unwanted: frozenset[str]) -> Written:
        sent = self._settings(request, unwanted)
        marked = bool(request.prompt.shared.strip()) and "cache_control" not in unwanted
        messages = turns(
            request.prompt, request.prompt.prefill.rstrip() or None, _CACHE_MARK if marked else None
        )
        body = {"model": self._model, "messages": messages, **sent}
        headers = _WITH_TEMPERATURE if "temperature" in sent else {}
        try:
            raw = self._pool.call(
                lambda sdk: sdk.post("/v1/messages", body=body, options={"headers": headers}, cast_to=bytes)
            )
        except StatusError as error:
            meaning = _service_error(error, self.key)
            if isinstance(meaning, RejectedError):
                raise_if_unsampled(error, request)
                raise_if_unwanted(error, ["cache_control"] if marked else [])
                self._raise_for_setting(error, sent)
            raise meaning from None
        reply = parse(_AnthropicMessage, raw)
        blocks = reply.content or []
        counts = reply.usage or _AnthropicCounts()
        usage, details = counts.used(), counts.output_tokens_details
        written = Written(
            text="".join(block.text or "" for block in blocks if block.type == "text"),
            finish_reason=finish_of(reply.stop_reason, _FINISHES, usage),
            usage=usage,
            sent={**sent, **headers},
            reasoning="\n\n".join(block.thinking for block in blocks if block.thinking),
            served=reply.model or "",
            summarised=summarises(self._model),
            sealed=any(map(_is_sealed, blocks)),
            counts_reasoning=details is not None and details.thinking_tokens is not None,
        )
        self._has_thought |= service_reports_thinking(written)
        # An empty list is how the API says that the turn ended at once.
        whole = all(block.text is not None for block in blocks if block.type == "text")
        return checked(written, has_content=reply.content is not None and whole, effort=self._effort)

    def _settings(self, request: GenerateRequest, unwanted: frozenset[str]) -> dict[str, Any]:
        held = _held_back(request.prompt)
        sent: dict[str, Any] = {"max_tokens": request.max_tokens}
        if held:
            # Writing the held-back whitespace takes a token.
            sent["max_tokens"] += 1
        if request.sampling and self._takes_temperature and not (self.reasons and self._is_claude):
            sent["temperature"] = request.sampling.temperature
        else:
            when = " while it thinks" if self._takes_temperature else ""
            check_default_temperature(request, f"{self._model} takes no temperature{when}.")
        # Asking a newer Claude that thinks unasked for its summaries changes nothing else.
        unasked = self._has_thought and not (
            self._effort or self._takes_temperature or request.prompt.prefill
        )
        if self.reasons or unasked:
            return sent | self._thinking(request.max_tokens, unwanted)
        if self._effort:
            sent["thinking"] = {"type": "between_tools" if "disabled" in unwanted else "disabled"}
        if self._takes_temperature and "temperature" not in unwanted:
            sent.setdefault("temperature", 0)
        # The API rejects a blank stop string, and would match others in the held-back whitespace.
        stops = [stop for stop in request.stop if stop.strip() and stop[0] not in held]
        if stops and "stop_sequences" not in unwanted:
            sent["stop_sequences"] = stops
        return sent

    def _thinking(self, max_tokens: int, unwanted: frozenset[str]) -> dict[str, Any]:
        if self._effort and self._takes_budget:
            if (budget := _BUDGETS[self._effort]) >= max_tokens:
                raise LimitTooLowError(
                    f"--reasoning-effort {self._effort} is {budget} thinking tokens for this model, and the "
                    f"limit is {max_tokens} in all. Lower the effort, or allow more tokens."
                )
            return {"thinking": {"type": "enabled", "budget_tokens": budget}}
        thinking = {"type": "adaptive"} | ({} if "display" in unwanted else {"display": "summarized"})
        if self._effort:
            return {"thinking": thinking, "output_config": {"effort": self._effort}}
        return {} if "thinking" in unwanted else {"thinking": thinking}

    def _raise_for_setting(self, error: StatusError, sent: Mapping[str, Any]) -> None:
        thinking = sent.get("thinking", {})
        raise_if_unwanted(error, (each for each in ("stop_sequences", "temperature") if each in sent))
        raise_if_unwanted(error, {"display"} & thinking.keys())
        if not thinking or not any(objects_to(error, one) for one in ("thinking", "effort", "output_config")):
            return
        if not self._effort:
            raise UnwantedError("thinking")
        # Some models' way to turn thinking off. With no tools, it means no thinking.
        if thinking["type"] == "disabled" and objects_to(error, "between_tools"):
            raise UnwantedError("disabled")
        raise refused_effort(error.said, self._effort) from None


def _version(model: str) -> tuple[int, int] | None:
    found = re.search(r"claude-(?:[a-z]+-)?(\d{1,2})(?:[-.](\d{1,2}))?(?!\d)", model)
    return (int(found[1]), int(found[2] or 0)) if found else None


def _held_back(prompt: Prompt) -> str:
    """Return the prefill's trailing whitespace. The API rejects it, so the model is left to write it."""
    return prompt.prefill[len(prompt.prefill.rstrip()) :]


def _after(held: str, written: Written) -> Written:
    """Return the continuation of the whole prefill, which exists only if the model wrote what was held back."""
    if not held:
        return written
    before, found, after = written.text.partition(held)
    if found and not before.strip():
        return written._replace(text=after)
    if not written.text.strip() or written.finish_reason == "refused":
        return written._replace(text="")
    # It would do the same if asked again, so this is an answer without a pick, not a failure.
    return written._replace(finish_reason="restarted")


def _service_error(error: StatusError, key: ApiKey) -> ServiceError:
    # The text of a passing rate limit may point to the page on usage limits.
    quota = r"spend_limit" if error.status == 429 else _QUOTA
    if error.status < 500 and error.mentions(quota):
        return spent_quota(error.said)
    if error.status == 413 or (error.is_invalid and error.mentions(_WINDOW)):
        return past_window(error.said)
    return error_for(error.status, error.message, error.headers, key=key)
