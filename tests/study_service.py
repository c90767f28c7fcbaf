"""Several simulated reasoners behind one address, whose thinking grows with distance. It keeps their bills."""

import random
import threading
import time
from collections import Counter
from typing import NamedTuple

from fooling_reasoners import Fork
from loopback import openai_error, openai_reply
from simulated_service import is_trial

from astray.models.base import GenerateRequest, Prompt
from astray.models.simulated.reasoner import open_sim

PRICE = (1, 10)


class Thinker(NamedTuple):
    horizon: float
    tokens: float = 0
    """It thinks for about so many tokens at distance 1."""
    power: float = 1
    """Its thinking grows with this power of the distance."""
    noise: float = 0
    cue: str = "overlap"


class StudyService:
    """The handler. A model that it does not have gets a 404."""

    def __init__(self, thinkers, latency=0.0, seconds_a_token=0.0):
        self.thinkers, self.latency, self.seconds_a_token = thinkers, latency, seconds_a_token
        self.dollars, self.asked, self._lock = Counter(), [], threading.Lock()

    def __call__(self, request):
        arrived, name = time.monotonic(), request.body["model"]
        if (thinker := self.thinkers.get(name)) is None:
            return openai_error(404, "No such model")
        user, text, thought = request.body["messages"][0]["content"], "One, two", 1
        if is_trial(request):
            shared, mark, own = user.rpartition("Context:")
            asked = GenerateRequest(Prompt(shared, mark + own), 999, ("\n",))
            text = (
                open_sim(f"horizon={thinker.horizon},slope=4,heuristic={thinker.cue}")
                .generate([asked])[0]
                .text
            )
            luck = random.Random(name + own).lognormvariate(0, thinker.noise)
            thought = min(15_000, round(thinker.tokens * Fork(user, 0).distance ** thinker.power * luck))
        thought = min(thought, request.body["max_tokens"] - 1) if thinker.tokens else 0
        read, wrote = len(user) // 4, min(request.body["max_tokens"], thought + len(text) // 3)
        with self._lock:
            self.dollars[name] += (read * PRICE[0] + wrote * PRICE[1]) / 1e6
            self.asked += [(name, user)] if is_trial(request) else []
        time.sleep(max(0, arrived + self.latency + self.seconds_a_token * wrote - time.monotonic()))
        return openai_reply(text, tokens=(read, wrote), thought=thought)


def options_for(server, *names):
    models = [f"openai:{name}" for name in names or server.handler.thinkers]
    return {"model": models, "base_url": server.url, "protocol": "ask", "price": PRICE, "progress": False}
