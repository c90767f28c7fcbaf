"""This is the client of OpenAI's API, and of any service that speaks its chat completions.

It uses the Responses API where it can, since only that gives a summary of the thinking. It scores candidates
through a completions endpoint that echoes its prompts.
"""

import json
import logging
import math
import re
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, Literal

from pydantic import AliasChoices, BaseModel, Field

from astray.errors import missing_extra
from astray.models.base import GenerateRequest, Prompt, ScoreRequest
from astray.models.remote.client import (
    Client,
    Connection,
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
    objects_to,
    raise_if_unsampled,
    raise_if_unwanted,
)

if TYPE_CHECKING:
    from openai import OpenAI

FEWEST_RESPONSE_TOKENS = 16
"""The API refuses a lower limit."""
_RESPONSE_FINISHES: dict[str, Finish] = {
    "completed": "stop",
    "max_output_tokens": "length",
    "content_filter": "refused",
}


def response_input(prompt: Prompt, cache_mark: Mapping[str, Any] | None) -> list[dict[str, Any]]:
    parts = [
        {"type": "input_text", "text": prompt.shared, **(cache_mark or {})},
        {"type": "input_text", "text": prompt.user},
    ]
    return [{"role": "user", "content": parts if cache_mark else prompt.shared + prompt.user}]


class _ItemPart(BaseModel):
    type: str
    text: str | None = None


class _Item(BaseModel):
    type: str
    content: list[_ItemPart] | None = None
    summary: list[_ItemPart] | None = None


class _Incomplete(BaseModel):
    reason: str | None = None


class Response(BaseModel):
    status: str
    output: list[_Item]
    incomplete_details: _Incomplete | None = None
    model: str | None = None

    def texts(self, kind: str) -> list[str]:
        return [part.text for part in self._parts if part.type == kind and part.text is not None]

    @property
    def _parts(self) -> list[_ItemPart]:
        return [part for item in self.output for part in (*(item.summary or ()), *(item.content or ()))]

    def written(self, usage: Usage, sent: Mapping[str, Any]) -> Written:
        ended = (self.incomplete_details and self.incomplete_details.reason) or self.status
        refused = any(part.type == "refusal" for part in self._parts)
        whole, summary = ("\n\n".join(self.texts(kind)) for kind in ("reasoning_text", "summary_text"))
        return Written(
            text="".join(self.texts("output_text")),
            finish_reason="refused" if refused else finish_of(ended, _RESPONSE_FINISHES, usage),
            usage=usage,
            sent=sent,
            reasoning=whole or summary,
            served=self.model or "",
            summarised=not whole,
        )


ECHO_SETTINGS = {
    "echo": True,
    "logprobs": 1,
    # Not every server takes 0.
    "max_tokens": 1,
    # Some servers report log-probabilities after scaling by the temperature.
    "temperature": 1,
}
_LOWEST_LOGPROB = -1e30
"""Anything lower stands for minus infinity, and could overflow a sum."""


class Echo(BaseModel):
    tokens: list[str] | None = None
    token_logprobs: list[float | None] | None = None


def candidate_logprobs(context: str, candidates: Sequence[str], echoes: Sequence[Echo | None]) -> list[float]:
    """Return each candidate's log-probability. All sums start at the same token, in case one spans the join."""
    if len(echoes) != len(candidates):
        raise RejectedError(f"The server answered {len(candidates)} prompts with {len(echoes)} results.")
    rows = [_prompt_tokens(context + text, echoed) for text, echoed in zip(candidates, echoes, strict=True)]
    start = min(_first_of(text, tokens) for text, (tokens, _) in zip(candidates, rows, strict=True))
    while any(tokens[:start] != rows[0][0][:start] for tokens, _ in rows):
        start -= 1
    return [_total(logprobs[start:]) for _, logprobs in rows]


def _prompt_tokens(text: str, echoed: Echo | None) -> tuple[list[str], list[float | None]]:
    """Return the prompt's tokens and their log-probabilities, without the generated token."""
    tokens, logprobs = (echoed.tokens or [], echoed.token_logprobs or []) if echoed else ([], [])
    if len(tokens) < 2 or len(logprobs) != len(tokens) or not any(logprobs[:-1]):
        raise RejectedError("The server ignores `echo`: it did not score the prompt's tokens.")
    for end in (len(tokens) - 1, len(tokens)):
        # A start-of-text token may come first.
        if "".join(tokens[:end]).endswith(text):
            return tokens[:end], logprobs[:end]
    raise RejectedError("The tokens that the server gave for `echo` do not spell the whole prompt.")


def _first_of(candidate: str, tokens: Sequence[str]) -> int:
    """Return the index of the first token that holds any of the candidate."""
    index, covered = len(tokens), 0
    while covered < len(candidate):
        index -= 1
        covered += len(tokens[index])
    return index


def _total(logprobs: Sequence[float | None]) -> float:
    valid = [value for value in logprobs if value is not None and _LOWEST_LOGPROB < value <= 0]
    if not valid or len(valid) < len(logprobs):
        raise RejectedError("The server's `echo` lacks a log-probability for a candidate's tokens.")
    return math.fsum(valid)


PROVIDER = Provider("https://api.openai.com/v1", ("OPENAI_API_KEY",), "OPENAI_BASE_URL")
_WHAT = "An openai: model"
_EFFORTS = ("none", "minimal", "low", "medium", "high", "xhigh", "max")
_MOST_STOPS = 4
_CACHE_MARK = {"prompt_cache_breakpoint": {"mode": "explicit"}}
_CHAT_FINISHES: dict[str, Finish] = {
    **dict.fromkeys(("stop", "eos", "eos_token", "stop_sequence", "end_turn"), "stop"),
    "length": "length",
    "content_filter": "refused",
}
_QUOTA = r"insufficient_quota|billing_hard_limit|billing_not_active|spend_limit"
_WINDOW = r"context[_ ](length|size|window)|maximum model length|prompt is too long"
_MODERATED = r"moderation|flagged|content[_ ](policy|filter)|guardrail"
_LIMIT_REACHED = r"max_tokens or model output limit was reached"
_UNSUPPORTED = r"unsupported|not supported|unknown|unrecognized|unexpected|not permitted|instead"
_NO_ROUTE = (404, 405, 501)
_MOST_FAULTS = 3

log = logging.getLogger(__name__)


def connect(connection: Connection) -> Client:
    try:
        from openai import OpenAI
    except ImportError as error:
        raise missing_extra(_WHAT, "openai") from error
    check_effort(connection.reasoning_effort, _EFFORTS)
    address = Address(connection.base_url, PROVIDER)
    key = find_key(connection.key_variable, address)
    if address.is_official and not key.secret:
        raise missing_key(_WHAT, key.variable)
    secret = key.secret or NO_KEY
    pool = Pool(
        address,
        connection.timeout,
        {"Authorization": f"Bearer {secret}"},
        lambda http: OpenAI(
            api_key=secret,
            base_url=address.bare,
            timeout=connection.timeout,
            max_retries=0,
            http_client=http,
        ),
    )
    return _OpenAIClient(connection, address, pool, key)


class _OpenAIDetails(BaseModel):
    cached_tokens: TokenCount | None = None
    cache_write_tokens: TokenCount | None = None
    reasoning_tokens: TokenCount | None = None


def _or_named(chat: str, response: str) -> Any:
    return Field(None, validation_alias=AliasChoices(chat, response))


class _OpenAICounts(BaseModel):
    """This holds the token counts of a chat completion. The Responses API has the same counts under other names."""

    prompt_tokens: TokenCount | None = _or_named("prompt_tokens", "input_tokens")
    completion_tokens: TokenCount | None = _or_named("completion_tokens", "output_tokens")
    total_tokens: TokenCount | None = None
    prompt_tokens_details: _OpenAIDetails | None = _or_named("prompt_tokens_details", "input_tokens_details")
    completion_tokens_details: _OpenAIDetails | None = _or_named(
        "completion_tokens_details", "output_tokens_details"
    )


class _Billed(BaseModel):
    usage: _OpenAICounts | None = None

    @property
    def counts_reasoning(self) -> bool:
        details = self.usage.completion_tokens_details if self.usage else None
        return details is not None and details.reasoning_tokens is not None

    def used(self) -> Usage:
        counts = self.usage or _OpenAICounts()
        read, wrote = counts.prompt_tokens_details, counts.completion_tokens_details
        prompt = counts.prompt_tokens or 0
        # Some compatible services count reasoning only in the total.
        rest = (counts.total_tokens or 0) - prompt if prompt else 0
        unlisted = 0 if counts.completion_tokens is None else rest - counts.completion_tokens
        return Usage(
            input=prompt,
            output=max(counts.completion_tokens or 0, rest),
            cache_read=(read and read.cached_tokens) or 0,
            cache_write=(read and read.cache_write_tokens) or 0,
            reasoning=max((wrote and wrote.reasoning_tokens) or 0, unlisted),
        )


class _Failure(BaseModel):
    error: dict[str, Any] | str | None = None


class _Outcome(_Billed, _Failure):
    """This finds the error that a router such as OpenRouter puts in a reply after it has answered 200."""

    choices: list[_Failure] | None = None


class _LateError(StatusError):
    def __init__(self, error: dict[str, Any] | str, usage: Usage | None) -> None:
        fields = error if isinstance(error, dict) else {"message": error}
        code = str(fields.get("code"))
        is_refusal = re.search(r"invalid_prompt|policy", code)
        status = int(code) if re.fullmatch(r"[45]\d\d", code) else 400 if is_refusal else 502
        super().__init__(status, json.dumps({"error": fields}), {})
        self.usage = usage


class _OpenAIMessage(BaseModel):
    content: str | None = None
    refusal: str | None = None
    reasoning: str | None = None
    reasoning_content: str | None = None


class _OpenAIChoice(BaseModel):
    message: _OpenAIMessage
    finish_reason: str | None = None


class _OpenAIChat(_Billed):
    choices: list[_OpenAIChoice] = Field(min_length=1)
    model: str | None = None


class _OpenAIResponse(_Billed, Response):
    pass


class _EchoChoice(BaseModel):
    index: int = 0
    logprobs: Echo | None = None


class _Echoes(_Billed):
    choices: list[_EchoChoice] = Field(min_length=1)


class _OpenAIClient(HostedClient["OpenAI"]):
    def __init__(self, connection: Connection, address: Address, pool: "Pool[OpenAI]", key: ApiKey) -> None:
        super().__init__(connection, address, pool, key)
        self._official = address.is_official
        self.refuses_overflow = self._official
        self.prefill: Literal["never", "unknown"] = "never" if self._official else "unknown"
        self.reasons = self._effort != "none" if self._effort else _reasons_by_default(self._model)
        self._marks_cache = self._official and _gpt_version(self._model) >= (5, 6)
        self._responds = self.reasons and (self._official or _is_openais_reasoner(self._model))
        """This says whether to use the Responses API."""
        self._is_route_known, self._faults = self._official, 0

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
        try:
            reply = parse(_Echoes, self._post("/completions", {"prompt": prompts, **ECHO_SETTINGS}))
        except StatusError as error:
            if error.status in _NO_ROUTE:
                raise RejectedError(f"{error.said} The server has no /completions for this model.") from None
            raise _service_error(error, self.key) from None
        echoes = [choice.logprobs for choice in sorted(reply.choices, key=lambda choice: choice.index)]
        try:
            logprobs = candidate_logprobs(context, request.candidates, echoes)
        except RejectedError as error:
            error.usage = reply.used()
            raise
        return Scored(logprobs, reply.used(), ECHO_SETTINGS)

    def _post(self, path: str, body: Mapping[str, Any]) -> bytes:
        # The SDK's typed methods spend CPU time on walking every field of the request and the reply.
        raw = self._pool.call(lambda sdk: sdk.post(path, body={"model": self._model, **body}, cast_to=bytes))
        if b'"error"' in raw:
            outcome = parse(_Outcome, raw)
            for part in (outcome, *(outcome.choices or ())):
                if part.error:
                    raise _LateError(part.error, outcome.used() if outcome.usage else None)
        return raw

    def _respond(self, request: GenerateRequest, unwanted: frozenset[str]) -> Written:
        reasoning = {"effort": self._effort} if self._effort else {}
        reasoning |= {} if "summary" in unwanted else {"summary": "auto"}
        sent = {
            "max_output_tokens": max(request.max_tokens, FEWEST_RESPONSE_TOKENS),
            "store": False,
            **({"reasoning": reasoning} if reasoning else {}),
            **self._common(request, unwanted),
        }
        asked = response_input(request.prompt, _CACHE_MARK if "prompt_cache_options" in sent else None)
        try:
            reply = parse(_OpenAIResponse, self._post("/responses", {"input": asked, **sent}))
        except StatusError as error:
            raise self._failure(error, request, sent, unwanted) from None
        self._is_route_known = True
        written = reply.written(reply.used(), sent)._replace(counts_reasoning=reply.counts_reasoning)
        return checked(written, has_content=bool(reply.texts("output_text")), effort=self._effort)

    def _chat(self, request: GenerateRequest, unwanted: frozenset[str]) -> Written:
        sent = self._settings(request, unwanted)
        mark = _CACHE_MARK if "prompt_cache_options" in sent else None
        messages = turns(request.prompt, request.prompt.prefill or None, mark)
        try:
            reply = parse(_OpenAIChat, self._post("/chat/completions", {"messages": messages, **sent}))
        except StatusError as error:
            if error.is_invalid and error.mentions(_LIMIT_REACHED):
                # OpenAI's way to say that the reasoning took every token.
                spent = Usage(output=request.max_tokens, reasoning=request.max_tokens)
                return Written("", "length", spent, sent)
            raise self._failure(error, request, sent, unwanted) from None
        choice = reply.choices[0]
        message = choice.message
        written = Written(
            text=message.content or "",
            finish_reason="refused"
            if message.refusal
            else finish_of(choice.finish_reason, _CHAT_FINISHES, reply.used()),
            usage=reply.used(),
            sent=sent,
            reasoning=message.reasoning_content or message.reasoning or "",
            served=reply.model or "",
            summarised=summarises(self._model),
            counts_reasoning=reply.counts_reasoning,
        )
        return checked(written, has_content=message.content is not None, effort=self._effort)

    def _settings(self, request: GenerateRequest, unwanted: frozenset[str]) -> dict[str, Any]:
        # A server that does not know the newer name ignores it, and writes without a limit.
        newer = self._official != ("limit" in unwanted)
        sent: dict[str, Any] = {"max_completion_tokens" if newer else "max_tokens": request.max_tokens}
        if self._effort:
            sent["reasoning_effort"] = self._effort
        if request.sampling and "seed" not in unwanted:
            sent["seed"] = request.sampling.seed
        # Servers match stop strings in the reasoning too.
        if request.stop and "stop" not in unwanted and not self.reasons:
            sent["stop"] = list(request.stop[:_MOST_STOPS])
        return sent | self._common(request, unwanted)

    def _common(self, request: GenerateRequest, unwanted: frozenset[str]) -> dict[str, Any]:
        """Return the settings that both APIs name alike."""
        sent: dict[str, Any] = {}
        if request.sampling:
            sent["temperature"] = request.sampling.temperature
        # With no effort given it is worth a try: some of OpenAI's models then do not reason.
        elif "temperature" not in unwanted and not (self._official and self._effort and self.reasons):
            sent["temperature"] = 0
        if request.prompt.shared and self._marks_cache and "prompt_cache" not in unwanted:
            sent["prompt_cache_options"] = {"mode": "explicit"}
        return sent

    def _failure(
        self, error: StatusError, request: GenerateRequest, sent: Mapping[str, Any], unwanted: frozenset[str]
    ) -> ServiceError:
        meaning = _service_error(error, self.key)
        if isinstance(meaning, RejectedError):
            raise_if_unsampled(error, request)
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
        raise_if_unwanted(error, (setting for setting in ("stop", "temperature", "seed") if setting in sent))
        about_effort = any(objects_to(error, word) for word in ("reasoning", "effort", "thinking"))
        # A server that cannot prefill while it thinks can still serve a protocol without a prefill.
        if self._effort and about_effort and not objects_to(error, "prefill"):
            raise refused_effort(error.said, self._effort) from None


def _gpt_version(model: str) -> tuple[int, int]:
    found = re.search(r"(?:^|[/:])gpt-(\d)(?!\d)(?:\.(\d+))?", model)
    return (int(found[1]), int(found[2] or 0)) if found else (0, 0)


def _reasons_by_default(model: str) -> bool:
    named = _gpt_version(model) >= (5, 0) or re.search(r"(?:^|[/:])(o\d\b|gpt-oss)", model) is not None
    return named and "-chat" not in model


def _is_openais_reasoner(model: str) -> bool:
    """Return whether OpenAI's own name shows a reasoner. A router's name, such as `openai/o3`, does not count."""
    return "/" not in model and "gpt-oss" not in model and _reasons_by_default(model)


def _service_error(error: StatusError, key: ApiKey) -> ServiceError:
    meaning: ServiceError
    if error.status == 403 and error.mentions(_MODERATED):
        meaning = RejectedError(error.said)
    elif error.status < 500 and error.mentions(_QUOTA):
        meaning = spent_quota(error.said)
    elif error.status in (400, 413, 422, 500) and error.mentions(_WINDOW):
        meaning = past_window(error.said)
    else:
        meaning = error_for(error.status, error.message, error.headers, key=key)
    meaning.status = error.status
    meaning.usage = error.usage if isinstance(error, _LateError) else None
    return meaning
