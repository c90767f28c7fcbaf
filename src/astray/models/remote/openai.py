"""This is the client of OpenAI's API, and of any service that speaks its chat completions.

It uses the Responses API where it can (`responses.py`), and otherwise Chat Completions (`chat.py`). It scores
candidates through a completions endpoint (`echo.py`).

Responses comes first because only it gives summaries of the reasoning. What each model accepts, and the wording of
errors, come from the SDK's source and the published documentation.
"""

import logging
import re
from collections.abc import Mapping
from typing import Any, Literal

from openai import OpenAI

from astray.errors import UsageError
from astray.models.base import GenerateRequest, ScoreRequest
from astray.models.remote import responses
from astray.models.remote.chat import STREAMING, chat, pool_for, raise_if_failed, usage_of
from astray.models.remote.client import (
    Client,
    Connection,
    RejectedError,
    Scored,
    ServiceError,
    TransientError,
    Usage,
    Written,
    checked,
    error_for,
    past_window,
    refused_effort,
    refused_temperature,
    service_reports_thinking,
    spent_quota,
    summarises,
    window_is_shared,
)
from astray.models.remote.echo import ECHO_SETTINGS, candidate_logprobs
from astray.models.remote.endpoint import Address, ApiKey, Provider, check_effort, find_key, missing_key
from astray.models.remote.messages import messages_of, tool_fields
from astray.models.remote.transport import (
    NO_KEY,
    HostedClient,
    Pool,
    StatusError,
    UnwantedError,
    objects_to,
    raise_if_unsampled,
    raise_if_unwanted,
)

PROVIDER = Provider("https://api.openai.com/v1", ("OPENAI_API_KEY",), "OPENAI_BASE_URL")
_WHAT = "An openai: model"
_EFFORTS = ("none", "minimal", "low", "medium", "high", "xhigh", "max")
_MOST_STOPS = 4
_CACHE_MARK = {"prompt_cache_breakpoint": {"mode": "explicit"}}
_AZURE = (".openai.azure.com", ".cognitiveservices.azure.com", ".services.ai.azure.com")
_LIKE_HIGH = ("medium", "xhigh")
"""DeepSeek runs these efforts as `high`."""
_QUOTA = r"insufficient_quota|billing_hard_limit|billing_not_active|spend_limit"
_WINDOW = r"context[_ ](length|size|window)|maximum model length|prompt is too long"
_MODERATED = r"moderation|flagged|content[_ ](policy|filter)|guardrail"
_LIMIT_REACHED = r"max_tokens or model output limit was reached"
_UNSUPPORTED = r"unsupported|not supported|unknown|unrecognized|unexpected|not permitted|instead"
_NO_ROUTE = (404, 405, 501)
_MOST_FAULTS = 3
_DEEPSEEK = re.compile(r"deepseek-(chat|reasoner|v\d+-(flash|pro))")
"""These are DeepSeek's own names, which a proxy may serve too."""

log = logging.getLogger(__name__)


def connect(connection: Connection) -> Client:
    check_effort(connection.reasoning_effort, _EFFORTS)
    address = Address(connection.base_url, PROVIDER)
    key = find_key(connection.key_variable, address)
    if address.is_official and not key.secret:
        raise missing_key(_WHAT, key.variable)
    key_headers = {"Authorization": f"Bearer {key.secret or NO_KEY}"}
    if address.query:  # Azure's dated API takes its key here.
        key_headers["api-key"] = key.secret
    pool = pool_for(address, connection.timeout, key.secret, None if address.is_providers else key_headers)
    return _OpenAIClient(connection, address, pool, key)


def thinks_by_default(model: str) -> bool:
    named = _gpt_version(model) >= (5, 0) or re.search(r"(?:^|[/:])(o\d\b|gpt-oss)", model) is not None
    return named and "-chat" not in model


class _OpenAIClient(HostedClient[OpenAI]):
    def __init__(self, connection: Connection, address: Address, pool: Pool[OpenAI], key: ApiKey) -> None:
        super().__init__(connection, address, pool, key)
        self._official = address.is_official
        self.refuses_overflow = self._official
        self.prefill: Literal["never", "unknown"] = "never" if self._official else "unknown"
        self.reasons = self._effort != "none" if self._effort else thinks_by_default(self._model)
        is_openais = self._official or address.host.endswith(_AZURE)
        self._marks_cache = is_openais and _gpt_version(self._model) >= (5, 6)
        self._responds = self.reasons and (self._official or _is_openais_reasoner(self._model))
        """This says whether to use the Responses API."""
        self._is_route_known, self._faults = self._official, 0
        self._is_deepseek = address.host == "api.deepseek.com" or _DEEPSEEK.fullmatch(self._model) is not None
        if self._is_deepseek and self._effort in _LIKE_HIGH:
            raise UsageError(f"DeepSeek runs --reasoning-effort {self._effort} as high. Give high.")

    def write(self, request: GenerateRequest) -> Written:
        if request.prompt.prefill or not self._responds:
            return self.force(request)
        try:
            return self._negotiate(lambda unwanted: self._respond(request, unwanted))
        except ServiceError as error:
            if self._is_route_known or error.status == 429 or error.usage:
                raise
            return self._fall_back(request, error)

    def force(self, request: GenerateRequest) -> Written:
        if request.prompt.prefill and self._official:
            raise RejectedError("OpenAI's API cannot continue a reply.")
        return self._negotiate(lambda unwanted: self._chat(request, unwanted))

    def _fall_back(self, request: GenerateRequest, failure: ServiceError) -> Written:
        """Try Chat Completions, and stay there if it works. Proxies say in many ways that they lack a route.

        A fault that may pass must come several times before it is taken to say so.
        """
        try:
            written = self.force(request)
        except ServiceError as error:
            raise error if failure.status in _NO_ROUTE or error.usage else failure from None
        self._faults += 1
        may_pass = isinstance(failure, TransientError) and failure.status not in _NO_ROUTE
        if self._responds and (not may_pass or self._faults >= _MOST_FAULTS):
            log.warning(
                "This URL did not serve the Responses API. Using Chat Completions, which may give no summaries."
            )
            self._responds = False
        return written

    def score(self, request: ScoreRequest) -> Scored:
        if self._official:
            raise RejectedError("OpenAI's API gives no log-probabilities for a prompt's tokens.")
        context = request.prompt.plain
        prompts = [context + candidate for candidate in request.candidates]

        def send(sdk: OpenAI) -> Scored:
            reply = sdk.completions.create(model=self._model, prompt=prompts, extra_body=sent)
            usage = usage_of(reply.usage)
            for part in (reply, *(reply.choices or ())):
                raise_if_failed(part, usage if reply.usage else None)
            echoes = [
                choice.logprobs for choice in sorted(reply.choices, key=lambda choice: choice.index or 0)
            ]
            try:
                return Scored(candidate_logprobs(context, request.candidates, echoes), usage, sent)
            except RejectedError as error:
                error.usage = usage
                raise

        sent = {**self._extra_body, **ECHO_SETTINGS}
        try:
            return self._pool.call(send)
        except StatusError as error:
            if error.status in _NO_ROUTE:
                raise RejectedError(f"{error.said} The server has no /completions for this model.") from None
            raise _service_error(error, self.key) from None

    def _respond(self, request: GenerateRequest, unwanted: frozenset[str]) -> Written:
        reasoning = {"effort": self._effort} if self._effort else {}
        reasoning |= {} if "summary" in unwanted else {"summary": "auto"}
        own = {
            "max_output_tokens": max(request.max_tokens, responses.FEWEST_TOKENS),
            "store": False,
            **({} if "stream" in unwanted else {"stream": True}),
            **({"reasoning": reasoning} if reasoning else {}),
            **self._common(request, unwanted),
        }
        sent = self._with_extras(own)
        asked = responses.input_for(request.prompt, _CACHE_MARK if "prompt_cache_options" in sent else None)
        try:
            written, has_content = self._pool.call(
                lambda sdk: responses.respond(sdk, self._model, asked, sent, request.prompt.tools)
            )
        except StatusError as error:
            raise self._failure(error, request, own, unwanted) from None
        self._is_route_known = True
        return checked(written, has_content=has_content, effort=self._effort)

    def _chat(self, request: GenerateRequest, unwanted: frozenset[str]) -> Written:
        own = self._settings(request, unwanted)
        sent = self._with_extras(own)
        mark = _CACHE_MARK if "prompt_cache_options" in sent else None
        messages = messages_of(request.prompt, request.prompt.prefill or None, mark)
        tools = tool_fields(request.prompt)
        try:
            written, has_content = self._pool.call(lambda sdk: chat(sdk, self._model, messages, sent, tools))
        except StatusError as error:
            if error.is_invalid and error.mentions(_LIMIT_REACHED):
                # OpenAI's way to say that the reasoning took every token.
                spent = Usage(output=request.max_tokens, reasoning=request.max_tokens)
                return Written("", "length", spent, sent)
            raise self._failure(error, request, own, unwanted) from None
        written = checked(written, has_content=has_content, effort=self._effort)
        if self._is_deepseek and service_reports_thinking(written):
            written = _without_temperature(written, request)
        return written._replace(summarised=summarises(self._model))

    def _settings(self, request: GenerateRequest, unwanted: frozenset[str]) -> dict[str, Any]:
        # A server that does not know the newer name ignores it, and writes without a limit.
        newer = self._official != ("limit" in unwanted)
        sent: dict[str, Any] = {"max_completion_tokens" if newer else "max_tokens": request.max_tokens}
        if "stream" not in unwanted:
            sent |= {name: value for name, value in STREAMING.items() if name not in unwanted}
        if self._effort and self._is_deepseek:
            sent["thinking"] = {"type": "enabled" if self.reasons else "disabled"}
        if self._effort and (self.reasons or not self._is_deepseek):
            sent["reasoning_effort"] = self._effort
        if request.sampling and "seed" not in unwanted:
            sent["seed"] = request.sampling.seed
        # Servers match stop strings in the reasoning too.
        if request.stop and "stop" not in unwanted and not self.reasons:
            sent["stop"] = list(request.stop[:_MOST_STOPS])
        return sent | self._common(request, unwanted)

    def _common(self, request: GenerateRequest, unwanted: frozenset[str]) -> dict[str, Any]:
        """Return the settings that both APIs name alike."""
        sent: dict[str, Any] = {"service_tier": self._tier} if self._tier else {}
        if request.sampling:
            sent["temperature"] = request.sampling.temperature
        # With no effort given it is worth a try: some of OpenAI's models then do not reason.
        elif "temperature" not in unwanted and not (self._official and self._effort and self.reasons):
            sent["temperature"] = 0
        if request.prompt.is_worth_caching and self._marks_cache and "prompt_cache" not in unwanted:
            sent["prompt_cache_options"] = {"mode": "explicit"}
        return sent

    def _failure(
        self, error: StatusError, request: GenerateRequest, sent: Mapping[str, Any], unwanted: frozenset[str]
    ) -> ServiceError:
        meaning = _service_error(error, self.key)
        if isinstance(meaning, RejectedError):
            raise_if_unsampled(error, request)
            self._raise_for_tier(error)
            self._raise_for_setting(error, sent, unwanted)
        return meaning

    def _raise_for_setting(
        self, error: StatusError, sent: Mapping[str, Any], unwanted: frozenset[str]
    ) -> None:
        limits = sent.keys() & {"max_tokens", "max_completion_tokens"}
        if (
            "limit" not in unwanted
            and any(objects_to(error, one) for one in limits)
            and error.mentions(_UNSUPPORTED)
        ):
            raise UnwantedError("limit")
        # An organisation that OpenAI has not verified gets no summaries.
        if "summary" in sent.get("reasoning", {}) and error.mentions("summar(y|ies)"):
            raise UnwantedError("summary")
        raise_if_unwanted(error, ["prompt_cache"] if "prompt_cache_options" in sent else [])
        optional = ("stop", "temperature", "seed", "stream_options", "stream")
        raise_if_unwanted(error, (setting for setting in optional if setting in sent))
        about_effort = any(objects_to(error, word) for word in ("reasoning", "effort", "thinking"))
        # A server that cannot prefill while it thinks can still serve a protocol without a prefill.
        if self._effort and about_effort and not objects_to(error, "prefill"):
            raise refused_effort(error.said, self._effort) from None


def _gpt_version(model: str) -> tuple[int, int]:
    found = re.search(r"(?:^|[/:])gpt-(\d)(?!\d)(?:\.(\d+))?", model)
    return (int(found[1]), int(found[2] or 0)) if found else (0, 0)


def _without_temperature(written: Written, request: GenerateRequest) -> Written:
    """DeepSeek ignores the temperature while it thinks, so none is recorded."""
    if request.sampling and request.sampling.temperature != 1:
        error = refused_temperature("DeepSeek ignores the temperature while it thinks.")
        error.usage = written.usage
        raise error
    return written._replace(
        sent={name: value for name, value in written.sent.items() if name != "temperature"}
    )


def _is_openais_reasoner(model: str) -> bool:
    """Return whether OpenAI's own name shows a reasoner. A router's name, such as `openai/gpt-5.4`, does not count."""
    return "/" not in model and "gpt-oss" not in model and thinks_by_default(model)


def _service_error(error: StatusError, key: ApiKey) -> ServiceError:
    meaning: ServiceError
    if error.status == 403 and error.mentions(_MODERATED):
        meaning = RejectedError(error.said)
    elif error.status == 402 and error.mentions("in_flight_budget_exhausted"):
        # OpenRouter holds credit back for the requests in flight, and frees it as they end.
        meaning = TransientError(error.said)
        meaning.is_busy = True
    elif shared := window_is_shared(error.said):
        meaning = shared
    elif error.status < 500 and error.mentions(_QUOTA):
        meaning = spent_quota(error.said)
    elif error.status in (400, 413, 422, 500) and error.mentions(_WINDOW):
        meaning = past_window(error.said)
    else:
        meaning = error_for(error.status, error.message, error.headers, key=key)
    meaning.status = error.status
    return error.settled_as(meaning)
