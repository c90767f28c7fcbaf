"""This is the client of Anthropic's Messages API.

What each model accepts, and the wording of errors, come from the SDK's source and the published documentation. The
thinking budgets that stand for efforts before Claude 4.6 are astray's own choice.
"""

import json
import re
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, Literal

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
    Usage,
    Written,
    checked,
    count_of,
    error_for,
    finish_of,
    past_window,
    refused_effort,
    service_reports_thinking,
    spent_quota,
    summarises,
)
from astray.models.remote.endpoint import Address, ApiKey, Provider, check_effort, find_key, missing_key
from astray.models.remote.messages import Messages, user_message
from astray.models.remote.transport import (
    NO_KEY,
    HostedClient,
    Pool,
    StatusError,
    UnwantedError,
    check_default_temperature,
    is_streamed,
    objects_to,
    raise_if_unsampled,
    raise_if_unwanted,
)
from astray.tool_use import ToolCall

if TYPE_CHECKING:
    import anthropic
    from anthropic import Anthropic
    from anthropic.types import ContentBlock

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
    "tool_use": "stop",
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
        None if address.is_providers else key_headers,
        lambda http: Anthropic(
            api_key=None if is_token else secret,
            auth_token=secret if is_token else None,
            default_headers=None if is_token else {"X-Api-Key": secret},
            # The SDK adds the version itself.
            base_url=address.bare.rstrip("/").removesuffix("/v1"),
            default_query=address.query,
            timeout=connection.timeout,
            max_retries=0,
            http_client=http,
        ),
    )
    return _AnthropicClient(connection, address, pool, key)


def thinks_by_default(model: str) -> bool:
    version = _version(model)
    return version >= (5, 0) if version else "claude" in model


def _is_sealed(block: "ContentBlock") -> bool:
    if block.type == "thinking":
        return not (block.thinking or "").strip() and bool(block.signature)
    return block.type == "redacted_thinking"


def _messages(prompt: Prompt, cache_mark: Mapping[str, Any] | None) -> Messages:
    messages = [user_message(prompt, cache_mark)]
    for turn in prompt.turns:
        calls = [
            {"type": "tool_use", "id": id, "name": call.name, "input": call.parsed}
            for id, call in zip(turn.call_ids, turn.calls, strict=True)
        ]
        results = [
            {"type": "tool_result", "tool_use_id": id, "content": result}
            for id, result in zip(turn.call_ids, turn.results, strict=True)
        ]
        messages.append({"role": "assistant", "content": json.loads(turn.native) if turn.native else calls})
        messages.append({"role": "user", "content": results})
    if prefill := prompt.prefill.rstrip():
        messages.append({"role": "assistant", "content": prefill})
    return messages


def _beside_messages(prompt: Prompt) -> dict[str, Any]:
    tools = [
        {"name": tool.name, "description": tool.description, "input_schema": tool.schema}
        for tool in prompt.tools
    ]
    return {name: value for name, value in {"system": prompt.system, "tools": tools}.items() if value}


def _sent_back(block: "ContentBlock") -> dict[str, object]:
    """The SDK adds fields of its own to a streamed block, which the API would refuse."""
    fields = ("type", "text", "thinking", "signature", "data", "id", "name", "input")
    return {name: value for name in fields if (value := getattr(block, name, None)) is not None}


def _usage_of(counts: "anthropic.types.Usage | None") -> Usage:
    if counts is None:
        return Usage()
    read, wrote = count_of(counts.cache_read_input_tokens), count_of(counts.cache_creation_input_tokens)
    thinking = count_of(getattr(counts.output_tokens_details, "thinking_tokens", None))
    return Usage(
        count_of(counts.input_tokens) + read + wrote, count_of(counts.output_tokens), read, wrote, thinking
    )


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
        self._is_claude = self.refuses_overflow = is_claude
        self.reasons = (
            self._effort != "none"
            if self._effort
            else thinks_by_default(self._model) or (is_claude and not version)
        )
        self.prefill: Literal["never", "exact", "unknown"] = (
            "never" if self.reasons else "exact" if is_claude else "unknown"
        )
        if self._takes_budget and self.reasons and self._effort not in _BUDGETS:
            raise UsageError(f"{self._model} takes --reasoning-effort none, {', '.join(_BUDGETS)}.")

    def write(self, request: GenerateRequest) -> Written:
        if request.prompt.prefill and self.reasons:
            raise RejectedError("Anthropic's API cannot continue a reply while the model thinks.")
        written = self._negotiate(lambda unwanted: self._ask(request, unwanted))
        return _after(request.prompt, written)

    def score(self, request: ScoreRequest) -> Scored:
        raise RejectedError("Anthropic's API gives no log-probabilities.")

    def _ask(self, request: GenerateRequest, unwanted: frozenset[str]) -> Written:
        own = self._settings(request, unwanted)
        marked = request.prompt.is_worth_caching and "cache_control" not in unwanted
        prompt = request.prompt
        # While the model thinks, the API takes no earlier call without the signed thinking that led to it.
        if self.reasons and not all(turn.native for turn in prompt.turns):
            prompt = prompt.with_turns_in_words()
        if prompt.tools and own.get("thinking") == {"type": "between_tools"}:
            raise refused_effort("This model always thinks between its tool calls.", "none")
        messages = _messages(prompt, _CACHE_MARK if marked else None)
        try:
            written, has_content = self._pool.call(
                lambda sdk: self._stream(
                    sdk, messages, self._with_extras(own), _beside_messages(request.prompt)
                )
            )
        except StatusError as error:
            meaning = error.settled_as(_service_error(error, self.key))
            if isinstance(meaning, RejectedError):
                raise_if_unsampled(error, request)
                raise_if_unwanted(error, ["cache_control"] if marked else [])
                self._raise_for_setting(error, own)
            raise meaning from None
        written = checked(written, has_content=has_content, effort=self._effort)
        self._has_thought |= service_reports_thinking(written)
        return written

    def _stream(
        self, sdk: "Anthropic", messages: Any, sent: Mapping[str, Any], beside: Mapping[str, Any]
    ) -> tuple[Written, bool]:
        """Return the reply, and whether it has content."""
        from anthropic.types import Message

        headers = _WITH_TEMPERATURE if "temperature" in sent else {}
        with sdk.messages.stream(
            model=self._model,
            messages=messages,
            max_tokens=sent["max_tokens"],
            extra_body={**sent, **beside},
            extra_headers=headers,
        ) as stream:
            if is_streamed(stream.response):
                reply: Message = stream.get_final_message()
            else:
                reply = Message.model_construct(**stream.response.json())
        blocks, usage = reply.content or [], _usage_of(reply.usage)
        texts = [block.text for block in blocks if block.type == "text"]
        details = reply.usage and reply.usage.output_tokens_details
        calls = tuple(ToolCall.of(one.name, one.input, one.id) for one in blocks if one.type == "tool_use")
        written = Written(
            text="".join(filter(None, texts)),
            finish_reason=finish_of(reply.stop_reason, _FINISHES, usage),
            usage=usage,
            sent={**sent, "stream": True, **headers},
            reasoning="\n\n".join(
                block.thinking for block in blocks if block.type == "thinking" and block.thinking
            ),
            served=reply.model or "",
            summarised=summarises(self._model),
            sealed=any(map(_is_sealed, blocks)),
            counts_reasoning=getattr(details, "thinking_tokens", None) is not None,
            refusal=reply.stop_details.to_json(indent=None, warnings=False) if reply.stop_details else "",
            calls=calls,
            native=json.dumps([_sent_back(block) for block in blocks]) if calls else "",
        )
        # An empty list is how the API says that the turn ended at once.
        return written, reply.content is not None and None not in texts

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


def _after(prompt: Prompt, written: Written) -> Written:
    """Return the continuation of the whole prefill, which exists only if the model wrote what was held back."""
    if not (held := _held_back(prompt)):
        return written
    # Some servers repeat the prefill. That stays, as it does from any client, and is removed later.
    own = written.text.removeprefix(prompt.prefill.rstrip())
    repeated = prompt.prefill if own != written.text else ""
    before, found, after = own.partition(held)
    if found and not before.strip():
        return written._replace(text=repeated + after)
    if not own.strip() or written.finish_reason == "refused":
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
