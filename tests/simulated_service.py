"""A simulated reasoner behind OpenAI's wire format, with the habits and faults of real services."""

import random
import threading

from loopback import HANG, MALFORMED, RESET, openai_echo, openai_error, openai_reply

from astray.models.base import GenerateRequest, Prompt
from astray.models.simulated.reasoner import open_sim

FAULTS = [
    openai_error(429, "Slow down", "rate_limit_exceeded"),
    openai_error(500),
    RESET,
    HANG,
    MALFORMED,
    openai_reply(None),
]


def is_trial(request):
    return "messages" in request.body and "check" not in request.body["messages"][0]["content"].lower()


def trials(server):
    return [str(request.body["messages"]) for request in server.requests if is_trial(request)]


class Service:
    """`prefill` is what it does with a last assistant message: it continues, repeats or restarts."""

    def __init__(self, prefill="continues", window=None, horizons=None):
        self.prefill, self.window, self.horizons = prefill, window, horizons or {}

    def __call__(self, request):
        if "messages" not in request.body:
            # Like llama-server, it accepts `echo` and scores only what it generates.
            return openai_echo(*[[(" so", -1.0)]] * len(request.body["prompt"]))
        user, forced, *_ = [message["content"] for message in request.body["messages"]] + [""]
        tokens = len(user + forced) // 4 + 5 * bool(forced and self.prefill == "restarts")
        start = "" if self.prefill == "restarts" else forced
        if is_trial(request):
            shared, mark, own = user.rpartition("Context:")
            sim = open_sim(
                f"horizon={self.horizons.get(request.body.get('reasoning_effort'), 2)},heuristic=overlap"
            )
            text = sim.generate([GenerateRequest(Prompt(shared, mark + own, start), 999, ("\n",))])[0].text
        else:
            text = " four, five" if start else "One, two"
        repeated = forced * (self.prefill == "repeats")
        return openai_reply(repeated + text, tokens=(min(tokens, self.window or tokens), 30))


def faulty(handler, share):
    rng, lock = random.Random(0), threading.Lock()

    def answer(request):
        with lock:
            fault = rng.choice(FAULTS) if rng.random() < share else None
        return fault or handler(request)

    return answer
