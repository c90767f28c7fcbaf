"""A simulated service that keeps its own bill, and fails or kills its client in the ways that cost most."""

import multiprocessing
import random
import threading
from contextlib import suppress

from loopback import HANG, MALFORMED, RESET, Loopback, openai_error
from simulated_service import Service

import astray
from astray.errors import BudgetSpentError

PRICE = (1, 10)
BILLED_FAULTS = {
    "timeout": HANG,
    "reset": RESET,
    "broken": MALFORMED,
    **{status: openai_error(status) for status in (408, 500, 502, 504)},
}
FREE_FAULTS = {status: openai_error(status) for status in (429, 503, 529)}
FAULTS = (*BILLED_FAULTS, *FREE_FAULTS, "no usage", "no output count")


class Biller:
    """A `share` of requests meets one of the `faults`. One that is billed has then run to its token limit."""

    def __init__(self, faults=(), share=0.0, thinking=0, seed=0):
        self.dollars, self.requests = 0.0, 0
        self.kill_at, self.kill = None, None
        """The number of the request at which to call `kill`."""
        self._faults, self._share, self._thinking = faults, share, thinking
        self._service, self._luck, self._lock = Service("restarts"), random.Random(seed), threading.Lock()

    def __call__(self, request):
        body = request.body
        if "input" in body:  # The Responses API, which a proxy may bill and then fail to serve.
            self._bill(len(str(body["input"])), body["max_output_tokens"])
            return openai_error(504)
        with self._lock:
            self.requests += 1
            is_last = self.requests == self.kill_at
            fault = self._luck.choice(self._faults) if self._luck.random() < self._share else None
            thought = round(self._thinking * self._luck.random())
        if fault in FREE_FAULTS and not is_last:
            return FREE_FAULTS[fault]
        size, limit = len(str(body.get("messages") or body["prompt"])), body["max_tokens"]
        wrote = limit if fault or is_last else min(limit, 12 + thought)
        read = self._bill(size, wrote)
        if is_last:
            self.kill()
            return RESET
        if fault in BILLED_FAULTS:
            return BILLED_FAULTS[fault]
        reply = self._service(request)
        reply["usage"] = {"prompt_tokens": read, "completion_tokens": wrote}
        if fault == "no usage":
            del reply["usage"]
        elif fault == "no output count":
            del reply["usage"]["completion_tokens"]
        return reply

    def _bill(self, size, wrote):
        read = round(size / 2.5)
        with self._lock:
            self.dollars += (read * PRICE[0] + wrote * PRICE[1]) / 1e6
        return read


def run_to_the_cap(experiment, options):
    with suppress(BudgetSpentError):
        if experiment == "measure":
            astray.measure(**options)
        else:
            astray.run(experiment, n=2000, conditions="base", **options)


def spend(biller, kills, experiment="stepwise", **options):
    """Start the same run again after each SIGKILL, which comes after so many more requests. Gives the exit codes."""
    # Each process is forked from one that has done the imports.
    processes = multiprocessing.get_context("forkserver")
    processes.set_forkserver_preload(["astray.runs.launch", "astray.runs.dry_run", "openai", __name__])
    codes = []
    with Loopback(biller) as server:
        usual = {
            "model": "openai:m",
            "base_url": server.url,
            "price": PRICE,
            "timeout": 0.5,
            "progress": False,
        }
        for requests in (*kills, None):
            process = processes.Process(target=run_to_the_cap, args=(experiment, usual | options))
            biller.kill_at, biller.kill = requests and biller.requests + requests, process.kill
            process.start()
            process.join()
            codes.append(process.exitcode)
    return codes
