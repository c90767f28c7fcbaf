"""A simulated reasoner's think block, served in each provider's wire format.

    with thinking_service("anthropic", "horizon=3,think=1") as server:
        report = astray.run("horizon", n=5, **server.options)  # model, base_url, protocol and a price of 0
        server.handler.billed  # (input, output, thinking) tokens of each reply, probes included

The wire is a key of `WIRES`, and the spec is what follows `sim:`. A dict gives a spec for each reasoning effort,
with None for the default; the effort `none` also turns thinking off. `usage=False` leaves out the counts, which
llama-server and vLLM always send. Four characters count as a token. A "summary" is the whole think block.
"""

import math
from contextlib import contextmanager

import pytest
from loopback import (
    Loopback,
    anthropic_reply,
    clear_services,
    gemini_reply,
    openai_error,
    openai_reply,
    responses_reply,
)
from simulated_servers import LlamaServer, Vllm

from astray.models.base import GenerateRequest, Prompt, Sampling
from astray.models.simulated.reasoner import open_sim

WIRES = {
    "openai-chat": "openai:o3-mock",  # Only a count.
    "openai-responses": "openai:gpt-5-mock",  # A summary and a count.
    "compatible": "openai:mock",  # `reasoning_content`, and all output in one count.
    "anthropic": "anthropic:claude-opus-5-mock",  # A summary, and all output in one count.
    "gemini": "gemini:gemini-3.6-mock",  # A summary and a count.
    "llamacpp": "llamacpp:m",  # The servers give the thinking, and all output in one count.
    "vllm": "vllm:m",
    "ollama": "ollama:m",
}
_OLLAMA = {
    "version": "0.33.0",
    "models": [{"name": "m:latest", "digest": "aa"}],
    "thinking": {"values": [False, "low", "medium", "high"]},
}


@contextmanager
def thinking_service(wire, spec="think=1", *, usage=True):
    with pytest.MonkeyPatch.context() as patch, Loopback(Thinker(wire, spec, usage=usage)) as server:
        clear_services(patch)
        for variable in ("ANTHROPIC_API_KEY", "GEMINI_API_KEY"):
            patch.setenv(variable, "a-mock-key")
        server.options = {"model": WIRES[wire], "base_url": server.url, "protocol": "ask", "price": "0,0"}
        yield server


def tokens(text):
    return math.ceil(len(text) / 4)


def _find(value, *names):
    """The first field with one of these names, at any depth. Case and underscores do not count."""
    for name, held in value.items() if isinstance(value, dict) else ():
        if name.replace("_", "").lower() in names:
            return held
        if (found := _find(held, *names)) is not None:
            return found
    return None


def _text(content):
    return content if isinstance(content, str) else "".join(part["text"] for part in content)


def _effort(body):
    if _find(body, "type") == "disabled" or _find(body, "think", "enablethinking", "thinkingbudget") == 0:
        return "none"
    effort = _find(body, "reasoningeffort", "effort", "thinkinglevel", "think")
    return effort and effort.lower()


class Thinker:
    """The handler. It continues no prefill, and gives no scores."""

    def __init__(self, wire, spec, *, usage=True):
        self.wire, self.spec, self.usage, self.billed = wire, spec, usage, []
        self._server = Vllm() if wire == "vllm" else LlamaServer()
        self._server.window, self._server.takes_effort = 10**6, True
        self._server.switched_off = "<think></think>"

    def __call__(self, request):
        body, path = request.body, request.path
        if self.wire in ("llamacpp", "vllm") and path != "/v1/chat/completions":
            return self._server(request)
        if self.wire == "ollama" and path != "/api/chat":
            return _OLLAMA
        if path.endswith("/responses") != (self.wire == "openai-responses") or "prompt" in body:
            return openai_error(404, "No such route")
        turns = body.get("messages") or body.get("input") or body["contents"]
        if len(turns) > 1:
            return openai_error(400, "The last message must be the user's")
        user = _text(turns[0].get("content") or turns[0]["parts"])
        thinking, text = self._write(user, body)
        limit = _find(body, "maxtokens", "maxcompletiontokens", "maxoutputtokens", "numpredict")
        cut = tokens(thinking) + tokens(text) > limit
        thinking = thinking[: 4 * limit]
        text = text[: 4 * (limit - tokens(thinking))]
        read = tokens(user)
        if self.wire in ("llamacpp", "vllm"):
            read = max(read, len(self._server.encode(self._server.render(body))))
        counts = (read, tokens(thinking) + tokens(text), tokens(thinking))
        self.billed.append(counts)
        reply = self._reply(body, thinking, text, cut, counts)
        left_out = () if self.usage else ("usage", "usageMetadata", "prompt_eval_count", "eval_count")
        return {name: value for name, value in reply.items() if name not in left_out}

    def _write(self, user, body):
        effort = _effort(body)
        spec = self.spec if isinstance(self.spec, str) else self.spec.get(effort, "")
        if "check" in user.lower():
            thinking, text = "Easy." * any(word in spec for word in ("think=1", "tempted=")), "One, two"
        else:
            shared, mark, own = user.rpartition("Context:")
            temperature, seed = _find(body, "temperature"), _find(body, "seed")
            sampling = (
                Sampling(temperature, len(self.billed) if seed is None else seed) if temperature else None
            )
            request = GenerateRequest(Prompt(shared, mark + own), 10**6, (), sampling)
            thinking, _, text = open_sim(spec).generate([request])[0].text.rpartition("</think>")
        return "" if effort == "none" else thinking.strip().removeprefix("<think>").strip(), text.strip()

    def _reply(self, body, thinking, text, cut, counts):
        read, wrote, thought = counts
        finish = "length" if cut else "stop"
        match self.wire:
            case "openai-chat":
                return openai_reply(text, finish, tokens=(read, wrote), thought=thought)
            case "openai-responses":
                summary = [thinking] if thinking and _find(body, "summary") else []
                why = "max_output_tokens" if cut else None
                return responses_reply(
                    text or None, why, tokens=(read, wrote), thought=thought, summary=summary
                )
            case "anthropic":
                shown = thinking * (_find(body, "display") == "summarized") if thinking else None
                finish = "max_tokens" if cut else "end_turn"
                return anthropic_reply(text, finish, tokens=(read, wrote), thinking=shown)
            case "gemini":
                return gemini_reply(
                    text,
                    "MAX_TOKENS" if cut else "STOP",
                    tokens=(read, wrote - thought),
                    thinking=thinking if thinking and _find(body, "includethoughts") else None,
                    **({"thoughtsTokenCount": thought} if thought else {}),
                )
            case "ollama":
                return {
                    "message": {"role": "assistant", "content": text, "thinking": thinking},
                    "done": True,
                    "done_reason": finish,
                    "prompt_eval_count": read,
                    "eval_count": wrote,
                }
        reply = openai_reply(text, finish, tokens=(read, wrote), reasoning_content=thinking or None)
        del reply["usage"]["completion_tokens_details"]
        return reply
