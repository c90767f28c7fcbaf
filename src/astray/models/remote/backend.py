"""This is a remote model: a client, with its pacing, its retries and its account with the budget.

A service may answer 200 and ignore a setting, so small probes first test what it really does.
"""

import heapq
import logging
import math
import re
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any, Literal, TypeVar

from astray.errors import AstrayError, WindowFullError
from astray.models.base import (
    REASONING_TOKENS,
    SYSTEM_PROMPT,
    TOOL_CALLING,
    Completion,
    GenerateRequest,
    Prompt,
    Request,
    ScoreRequest,
)
from astray.models.remote.budget import Account, Bill, Price, Tokens
from astray.models.remote.client import (
    Client,
    LimitTooLowError,
    PastWindowError,
    RejectedError,
    Scored,
    ServiceError,
    TransientError,
    Written,
    may_have_thought,
    thinking_tokens,
)
from astray.models.remote.endpoint import Scrubber, shown
from astray.models.remote.pacing import PATIENCE, Pacer, gate_of
from astray.models.remote.transport import metered
from astray.models.thinking import find_stop, missing_opening
from astray.tool_use import Tool, ToolCall

Write = Callable[[GenerateRequest], Written]
Prefill = Literal["exact", "continued", "repeated"]

COUNTING = "This is a connection check. Count from one to ten in words, on one line."
_STARTED = "Qz7: one, two, three,"
_PROBE_TOKENS = 16
_PADDING = "\n(This is a connection check." + " Please reply with one word." * 4 + ")"
# Our prompts have 3 to 4 characters a token. No tokenizer comes near twice that.
_MOST_CHARACTERS_A_TOKEN = 7
_SYSTEM = "This is a connection check, and needs only a short reply. " * 3
_CALL_TOKENS = 256
_EASY_CALLS = [
    Prompt(
        "This is a connection check. Call the tool.\n\n",
        f"The {given}_id is K12345. Find the {goal}_id, with as few calls as you can.",
        tools=(Tool(f"get_{goal}", f"Takes the {given}_id and returns the {goal}_id.", f"{given}_id"),),
    )
    for given, goal in (("ledger", "parcel"), ("ticket", "vendor"), ("flight", "hostel"))
]


def probe_request(user: str, prefill: str = "") -> GenerateRequest:
    return GenerateRequest(Prompt("", user, prefill), _PROBE_TOKENS)


def check_scores(score: Callable[[ScoreRequest], Scored]) -> None:
    """Refuse a service whose scores are not real log-probabilities: a longer text must be less likely."""
    scores = score(ScoreRequest(Prompt("", COUNTING, _STARTED), (" four", " four, nine", " banana"))).logprobs
    if (
        len(scores) != 3
        or not all(math.isfinite(one) and one <= 0 for one in scores)
        or scores[1] >= scores[0]
    ):
        raise RejectedError("its log-probabilities are not those of the text that was sent")


def find_prefill(write: Write, plain: Written) -> Prefill:
    """Return how an unknown service treats a last message from the assistant, given its reply without one."""
    # A closed turn shows in the count: it takes several tokens of the template, where a word takes one.
    extra = write(probe_request(COUNTING, "The")).usage.input - plain.usage.input
    if plain.usage.input and extra > 2:
        raise RejectedError("it closes the prefilled turn and starts a new one")
    text = write(probe_request(COUNTING, _STARTED)).text
    if not re.match(r"\s*(and )?four\b", text.removeprefix(_STARTED)):
        raise RejectedError("it did not continue a prefilled reply")
    return "repeated" if text.startswith(_STARTED) else "continued"


def thinks_when_forced(force: Write) -> bool:
    """Return whether forced replies think. Refuse a model that does so only with, or only without, a prefill.

    The farthest fork has no steps to force, so such a model would think at one distance and not the others.
    """
    empty, started = (may_have_thought(force(probe_request(COUNTING, prefill))) for prefill in ("", _STARTED))
    if empty != started:
        raise RejectedError("it would think at some distances and not at others, as a prefill decides that")
    return started


def tokens_a_character(
    write: Write, longest: Prompt, plain: Written, write_as_a_trial: Write
) -> float | None:
    """Return the tokens per character, or None without usable counts. Refuse a service that cuts `longest`."""
    short, long = (
        GenerateRequest(longest._replace(user=longest.user + tail), _PROBE_TOKENS)
        for tail in ("\n(Check.)", _PADDING)
    )
    counted, more = write(short).usage.input, write_as_a_trial(long).usage.input
    if counted <= plain.usage.input:
        return None
    size = len(short.prompt.plain)
    # Each service writes tools in its own way, so their size says little of their tokens.
    if more <= counted or (not longest.tools and counted * _MOST_CHARACTERS_A_TOKEN < size):
        raise PastWindowError(
            f"It silently cuts long prompts: it counted {counted:,} tokens in {size:,} characters, and {more:,} in a "
            "longer one. Give the server a larger context, or use --shots none."
        )
    return None if longest.tools else counted / size


Answered = TypeVar("Answered", Written, Scored)

_LARGEST_BUDGET = 4096
"""Where an effort stands for a number of thinking tokens, a reply must have room for up to this many."""
_CUT_BELOW = 0.7
_LONGEST_KEPT = 50
"""Enough prompts to span several problems, in case the service fails on all of one problem's."""

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Limits:
    concurrency: int
    per_minute: float | None = None
    retries: int | None = None
    fixed_tokens: int | None = None
    """This is the limit on replies, if the user set one. Nothing may be added to it."""
    patience: float = PATIENCE


class Remote:
    def __init__(self, client: Client, limits: Limits, price: Price, settings: Mapping[str, str]) -> None:
        self.limits, self.price, self._settings = limits, price, settings
        self.scrubber = Scrubber(client.url, client.key.variable)
        gate = gate_of(shown(client.url), limits.per_minute)
        self.pacer = Pacer(gate, limits.retries, limits.patience, self.scrubber.message, shown(client.url))
        self.client = client
        self.account = Account(price)
        """It has no cap until a run puts its own account here."""
        self.protocol: str | None = None
        """The one that has passed its probe."""
        self.prefill: Prefill | None = "exact" if client.prefill == "exact" else None
        self.tokens_a_character: float | None = None
        self.thinks = client.reasons
        self.forbids_thinking = False
        """Set once `continue` is chosen: every reply is then forced, and one that thinks is a failure."""
        self._fitting = self._fitting_tools = 0
        """The characters of the longest prompt that is known to fit, and the most tools."""

    @property
    def identity(self) -> Mapping[str, str]:
        with self._explained():
            served = self.pacer.call(self.client.identity)
        # A server that names its weights may move. For any other, the address is all that tells it apart.
        return {**self._settings, **(served or {"base_url": shown(self.client.url)})}

    @property
    def details(self) -> Mapping[str, str]:
        return {"base_url": shown(self.client.url), "served_as": self.scrubber.reply(self._plain.served)}

    def probe_for(self, protocol: str) -> str | None:
        """Send the paid probes for a protocol. Sets the model up for it, or returns why the service cannot serve it."""
        with self._explained():
            _ = self._plain
            if protocol == SYSTEM_PROMPT:
                return self._why_no_system_prompt()
            if protocol == TOOL_CALLING:
                return self._why_no_tools()
            effort = self._settings.get("reasoning_effort", "none")
            idle = (
                f"the model cannot think in a forced reply, so --reasoning-effort {effort} would do nothing"
            )
            try:
                if protocol == "score" and effort != "none":
                    return idle
                if protocol == "score":
                    check_scores(Exchange(self).scored)
                elif protocol == "continue" and self.client.prefill == "never":
                    return "it takes no prefill"
                elif protocol == "continue":
                    force = partial(self._probe, forced=True)
                    thinks = thinks_when_forced(force)
                    if self.client.prefill == "unknown":
                        self.prefill = find_prefill(force, force(probe_request(COUNTING)))
                    elif thinks:
                        return "it thinks even in a forced reply"
                    if effort != "none" and not thinks:
                        return idle
                    self.forbids_thinking = not thinks
            except RejectedError as error:
                return self.scrubber.message(str(error)).rstrip(".")
        self.protocol = protocol
        return None

    def _why_no_system_prompt(self) -> str | None:
        """A template may drop a system prompt in silence. The count of the prompt's tokens then stays the same."""
        request = probe_request(COUNTING)
        try:
            counted = self._probe(
                request._replace(prompt=request.prompt._replace(system=_SYSTEM))
            ).usage.input
            if counted == self._plain.usage.input > 0:
                # A service that gives every prompt the same count shows nothing by it.
                longer = self._probe(probe_request(COUNTING + _PADDING)).usage.input
                return "it counts no token of one, and so drops it" if longer > counted else None
        except RejectedError as error:
            return self.scrubber.message(str(error)).rstrip(".")
        return None

    def _why_no_tools(self) -> str | None:
        """A service may take tools and never show them to its model, so the model must really call one."""
        limit = self.limits.fixed_tokens or _CALL_TOKENS
        try:
            for prompt in _EASY_CALLS:
                [reply] = Exchange(self).generate([GenerateRequest(prompt, limit)])
                if reply.calls:
                    return None
        except RejectedError as error:
            return self.scrubber.message(str(error)).rstrip(".")
        within = f" within {limit:,} tokens" if reply.finish_reason == "length" else ""
        return f"it was told {len(_EASY_CALLS)} times to call its only tool, and never did{within}"

    def prepare(self, requests: Iterable[Request]) -> None:
        """Check that the longest prompt fits the window. Raises `WindowFullError` if it does not."""
        longest = heapq.nlargest(
            _LONGEST_KEPT,
            requests,
            key=lambda request: (len(request.prompt.tools), len(request.prompt.plain)),
        )
        with self._explained():
            plain = self._plain
            for request in dict.fromkeys([longest[0], longest[len(longest) // 2], longest[-1]]):
                try:
                    self._check_fit(request, plain)
                    return
                except (RejectedError, TransientError) as error:
                    # A trial that always fails must not keep the others from being asked.
                    failure = self.scrubber.message(str(error))
            # This ends the run if it is the service that fails.
            self._probe(probe_request(COUNTING))
        log.warning("The longest prompts could not be checked against the window. %s", failure)

    def _check_fit(self, request: Request, plain: Written) -> None:
        # The forced steps take room too, wherever they stand.
        prompt = request.prompt._replace(user=f"{request.prompt.user}\n{request.prompt.prefill}", prefill="")
        if len(prompt.plain) <= self._fitting and len(prompt.tools) <= self._fitting_tools:
            return
        if self.client.refuses_overflow:
            self._probe(GenerateRequest(prompt, _PROBE_TOKENS))
        elif rate := tokens_a_character(
            self._probe, prompt, plain, partial(self._with_the_limit_of, request)
        ):
            self.tokens_a_character = min(rate, self.tokens_a_character or rate)
        elif not (self._fitting or (prompt.tools and plain.usage.input)):
            log.warning("This service does not count tokens, so a prompt that it cuts cannot be noticed.")
        self._fitting, self._fitting_tools = len(prompt.plain), len(prompt.tools)

    def _with_the_limit_of(self, trial: Request, probe: GenerateRequest) -> Written:
        """A service may count the limit on the reply against its window, as vLLM does."""
        if not isinstance(trial, GenerateRequest):
            return self._probe(probe)
        return Exchange(self).written(
            probe._replace(max_tokens=self.with_room(trial.max_tokens)), forced=False
        )

    def with_room(self, limit: int) -> int:
        """Add room to think to a trial's limit, if the model thinks and the user has not set the limit."""
        return limit + REASONING_TOKENS if self.thinks and not self.limits.fixed_tokens else limit

    def stopped_by(self, error: ServiceError) -> AstrayError:
        said = self.scrubber.message(str(error)).rstrip(".")
        hint = " Check that it is up, and --base-url." if isinstance(error, TransientError) else ""
        kind = WindowFullError if isinstance(error, PastWindowError) else AstrayError
        return kind(f"{shown(self.client.url)}: {said}.{hint}")

    def _probe(self, request: GenerateRequest, *, forced: bool = False) -> Written:
        """Ask for a few tokens, and note whether the model thinks. It gets room for that only if it must."""
        roomy = request._replace(max_tokens=self.limits.fixed_tokens or request.max_tokens + REASONING_TOKENS)
        # A reasoning effort may stand for a budget that a few tokens cannot hold.
        if self.client.reasons and "reasoning_effort" in self._settings:
            request = roomy
        written = Exchange(self).written(request, forced=forced)
        self.thinks |= may_have_thought(written)
        # A service may answer with an error, and so without counts, if the thinking does not fit.
        if (
            request != roomy
            and written.finish_reason == "length"
            and not (written.text or written.usage.input)
        ):
            return Exchange(self).written(roomy, forced=forced)
        return written

    @cached_property
    def _plain(self) -> Written:
        """The reply to a short prompt. It shows that key and model are good."""
        return self._probe(probe_request(COUNTING))

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except ServiceError as error:
            # The chain of causes may hold a key or a password.
            raise self.stopped_by(error) from None


def _is_counted(answer: Written | Scored) -> bool:
    """Whether the service counted the prompt, and the reply too if the model wrote anything."""
    has_written = isinstance(answer, Written) and bool(
        answer.text or answer.calls or may_have_thought(answer)
    )
    return answer.usage.input > 0 and (answer.usage.output > 0 or not has_written)


def _write_up_to(client: Client, request: GenerateRequest, limit: int) -> Written:
    return client.write(request._replace(max_tokens=limit))


class Exchange:
    """The calls of one trial or probe, with all that they showed besides their answers."""

    def __init__(self, remote: Remote) -> None:
        self._remote = remote
        self.bill = Bill()
        self.sent: Mapping[str, Any] | None = None
        self.reasoning: list[str] = []
        self.summarised = False
        self.served = self.provider = self.refusal = ""
        self.seconds = 0.0
        """The requests that were answered took this long."""
        self._thinking_tokens: list[int | None] = []

    @property
    def thinking_tokens(self) -> int | None:
        """Over the replies that the trial kept. Unknown if it is so for any, or if nothing was written."""
        counts = self._thinking_tokens
        return sum(filter(None, counts)) if counts and None not in counts else None

    def score(self, requests: Sequence[ScoreRequest]) -> list[list[float]]:
        rows = [self.scored(request).logprobs for request in requests]
        if not all(math.isfinite(one) for row in rows for one in row):
            raise RejectedError("it gave a score that is not a finite number")
        return rows

    def generate(self, requests: Sequence[GenerateRequest]) -> list[Completion]:
        return [self._completion(request) for request in requests]

    def scored(self, request: ScoreRequest) -> Scored:
        return self._call(
            lambda limit: self._remote.client.score(request), Tokens.of(request), may_shorten=False
        )

    def written(self, request: GenerateRequest, *, forced: bool) -> Written:
        """Near the cap, the request may go with a lower limit. A reply that this cuts is not the model's answer."""
        client, tokens = self._remote.client, Tokens.of(request)
        sent_limit = request.max_tokens

        def send(limit: int) -> Written:
            nonlocal sent_limit
            sent_limit, covered = limit, request._replace(max_tokens=limit)
            return client.force(covered) if forced else client.write(covered)

        try:
            written = self._call(send, tokens, may_shorten=True)
        except PastWindowError as error:
            if request.max_tokens <= REASONING_TOKENS or self._remote.limits.fixed_tokens:
                raise
            raise PastWindowError(
                f"{str(error).partition(' A prompt is past')[0]} The model's window must hold the prompt and "
                f"{request.max_tokens:,} tokens of room to think and reply. Give a lower --max-tokens, which "
                "counts the thinking too."
            ) from None
        except LimitTooLowError:
            if sent_limit == request.max_tokens:
                raise
        else:
            if sent_limit == request.max_tokens or written.finish_reason != "length":
                return written
        raise self._remote.account.exhausted(tokens)

    def _call(self, send: Callable[[int], Answered], tokens: Tokens, *, may_shorten: bool) -> Answered:
        remote = self._remote
        answer = remote.pacer.call(
            self._attempt(send, tokens, may_shorten=may_shorten), Exchange(remote).check
        )
        self.sent = answer.sent
        return answer

    def _attempt(
        self, send: Callable[[int], Answered], tokens: Tokens, *, may_shorten: bool
    ) -> Callable[[], Answered]:
        """Every attempt must be covered by the budget. `send` is given the limit on the reply that is covered."""
        remote = self._remote

        def attempt() -> Answered:
            with metered(remote.account, self.bill, tokens, may_shorten=may_shorten) as meter:
                # The run may have ended while this waited for the budget.
                remote.pacer.raise_if_stopped()
                started = time.monotonic()
                try:
                    answer = send(meter.tokens.written)
                except ServiceError as error:
                    if error.usage:
                        meter.report(error.usage, is_whole=bool(error.usage.input and error.usage.output))
                    raise
                meter.report(answer.usage, is_whole=_is_counted(answer))
                self.seconds += time.monotonic() - started
                remote.pacer.note_answer()
                return answer

        return attempt

    def check(self) -> None:
        """Send one tiny request, which raises a `TransientError` unless the service is up."""
        for limit in (_PROBE_TOKENS, _PROBE_TOKENS + _LARGEST_BUDGET):
            request = probe_request(COUNTING)._replace(max_tokens=limit)
            send = partial(_write_up_to, self._remote.client, request)
            with suppress(LimitTooLowError, RejectedError):
                self._attempt(send, Tokens.of(request), may_shorten=False)()
                return

    def _completion(self, request: GenerateRequest) -> Completion:
        remote = self._remote
        written = self._unthinking(request) if remote.forbids_thinking else self._with_room(request)
        expected = (remote.tokens_a_character or 0) * len(request.prompt.plain)
        if not request.prompt.tools and 0 < written.usage.input < _CUT_BELOW * expected:
            raise RejectedError(
                f"it cut the prompt, to {written.usage.input:,} of about {expected:,.0f} tokens"
            )
        self.reasoning += [remote.scrubber.reply(written.reasoning)] if written.reasoning else []
        self.summarised |= bool(written.reasoning) and written.summarised
        self._thinking_tokens.append(thinking_tokens(written))
        self.served, self.provider, self.refusal = map(
            remote.scrubber.reply, (written.served, written.provider, written.refusal)
        )
        scrubbed = remote.scrubber.reply
        completion = completion_of(written._replace(text=scrubbed(written.text)), request, remote.prefill)
        if not request.prompt.tools:
            return completion
        return completion._replace(
            calls=tuple(
                ToolCall(scrubbed(one.name), scrubbed(one.arguments), one.id) for one in written.calls
            ),
            tokens=written.usage.input + written.usage.output or None,
            native=written.native,
        )

    def _unthinking(self, request: GenerateRequest) -> Written:
        written = self.written(request, forced=True)
        if may_have_thought(written):
            raise RejectedError(
                "The model thought before this reply, which it cannot do at every distance. Use --protocol ask."
            )
        return written

    def _with_room(self, request: GenerateRequest) -> Written:
        """The reply, with room to think if the model does. It may first do so on a trial, which is asked again."""
        remote = self._remote
        # A reply whose start is forced has no room to think.
        if request.prompt.prefill and remote.prefill == "exact":
            return self.written(request, forced=True)
        if not remote.thinks:
            written = self.written(request, forced=False)
            if not may_have_thought(written):
                return written
            remote.thinks = True
        # A server would match stop strings inside the thinking.
        return self.written(
            request._replace(max_tokens=remote.with_room(request.max_tokens), stop=()), forced=False
        )


def completion_of(written: Written, request: GenerateRequest, prefill: Prefill | None) -> Completion:
    """Cut a service's reply to the continuation. One that restarts its turn is marked, so it is never a pick."""
    if written.finish_reason in ("refused", "restarted"):
        return Completion(written.text, written.finish_reason)
    text, forced = written.text, request.prompt.prefill.strip()
    if forced and prefill != "exact":
        if text.lstrip().startswith(forced):
            text = text.lstrip().removeprefix(forced)
        elif text.strip() and (
            prefill == "repeated" or text.lstrip().startswith(forced.split("\n")[0].rstrip("."))
        ):
            return Completion(text, "restarted")
    if (at := find_stop(missing_opening(text), text, request.stop)) is not None:
        return Completion(text[:at], "stop")
    return Completion(text, written.finish_reason)
