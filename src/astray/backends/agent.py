"""The backend of an `Agent`. Each trial is an episode, which at a fork ends with the first call."""

import queue
import threading
from collections.abc import Iterable, Mapping
from functools import cached_property, partial

from astray.backends.base import Backend, Batch, Result, Save
from astray.backends.remote import Tally, Task, tasks_in
from astray.errors import UsageError
from astray.experiments.trials import ForkTrial, Reply, Trial
from astray.models.agent import Agent, AgentError, Runner, Watcher
from astray.models.base import SYSTEM_PROMPT, GenerateRequest, Request
from astray.models.remote.endpoint import Scrubber
from astray.task.domains.tools import result_of
from astray.tool_use import ToolCall, Turn

TIMEOUT = 600.0
_LONGEST_ERROR = 500


class AgentBackend(Backend):
    def __init__(self, agent: Agent, concurrency: int, timeout: float | None) -> None:
        self._agent, self._concurrency = agent, concurrency
        self._runner = Runner(agent, timeout or TIMEOUT)
        self._scrubber = Scrubber("")

    @cached_property
    def identity(self) -> Mapping[str, str]:
        return self._agent.new_identity()

    def try_protocol(self, protocol: str) -> str | None:
        if protocol == SYSTEM_PROMPT:
            return "an agent sets its own, so compare two agents that differ in it"
        return "an agent gives only its calls" if protocol in ("score", "continue") else None

    def prepare(self, requests: Iterable[Request]) -> Mapping[str, str]:
        if any(isinstance(request, GenerateRequest) and request.sampling for request in requests):
            raise UsageError("An agent takes no temperature. Leave it out, and set it inside the agent.")
        return {}

    def answer(self, batches: Iterable[Batch], save: Save) -> None:
        """An agent that keeps failing raises an error, once the episodes that have begun are saved."""
        tasks, tally = tasks_in(batches), Tally(self._concurrency, has_answer=False)
        ended: queue.SimpleQueue[tuple[Task, Reply | Exception]] = queue.SimpleQueue()

        def work(task: Task) -> None:
            try:
                ended.put((task, self._reply_to(task.trial)))
            except Exception as error:
                ended.put((task, error))

        running, stop = 0, None
        while True:
            if stop is None and tally.has_room(running) and (task := next(tasks, None)):
                threading.Thread(target=work, args=(task,), daemon=True).start()
                running += 1
                continue
            if not running:
                break
            task, reply = ended.get()
            running -= 1
            if isinstance(reply, Exception):
                raise reply
            save(result := Result(arm=task.batch.arm, index=task.problem, replies=[reply]))
            stop = stop or tally.count(task, result)
        if stop:
            raise stop

    def _reply_to(self, trial: Trial) -> Reply:
        if isinstance(trial, ForkTrial):
            prompt, watcher = trial.ask_request().prompt, Watcher(None)
        else:
            prompt, problem = trial.request.prompt, trial.opening.problem
            watcher = Watcher(partial(result_of, problem), trial.max_turns)
        reply = trial.blank()
        answer: str | None = ""
        try:
            told = prompt.with_turns_in_words()
            answer = self._runner.run(told.shared + told.user, prompt.tools, watcher)
        except AgentError as error:
            reason = _as_text(self._scrubber.message(str(error)))[:_LONGEST_ERROR]
            # To ask again those episodes that went astray would leave only the good ones.
            if not watcher.turns:
                return reply.model_copy(update={"error": reason})
            reply.gave_up = reason
        reply.text, reply.finish_reason = _as_text(self._scrubber.reply(answer or "")), "stop"
        turns = [
            Turn(calls=tuple(map(self._scrubbed, one.calls)), results=one.results) for one in watcher.turns
        ]
        reply.keep(turns if answer is None else [*turns, Turn(reply.text)])
        return reply

    def _scrubbed(self, call: ToolCall) -> ToolCall:
        return ToolCall(call.name, self._scrubber.reply(call.arguments))


def _as_text(words: str) -> str:
    return words.encode(errors="replace").decode()
