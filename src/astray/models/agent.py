"""An `Agent` is any function that is given a task and tools. This module runs one, and watches its calls."""

import asyncio
import hashlib
import inspect
import queue
import threading
import time
import uuid
from collections.abc import Awaitable, Callable, Mapping, Sequence
from concurrent.futures import Future
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any, ClassVar

from astray.errors import UsageError
from astray.tool_use import Tool, ToolCall, Turn

Act = Callable[[str, list[Callable[..., str]]], str | Awaitable[str]]

_AT_ONCE_SECONDS, _HELD_SECONDS = 0.2, 0.02
"""A call is made at once with the first if another thread or task starts it this soon after. A first call from a
thread pool is held for a moment, or its thread would be free to make the second."""
_CANCELLING_SECONDS = 1


class Agent:
    """Give this as `model=` to measure a whole agent, in any framework.

    `act(task, tools)` works on a task with a list of plain, typed functions, and returns its answer. It may be async.
    astray cannot see when the code behind `act` changes, so each run starts anew. With a `version`, which you change
    along with the agent, a run resumes, unless `act` itself or a plain value that it uses has changed.
    """

    def __init__(self, act: Act, *, version: str | None = None) -> None:
        try:
            inspect.signature(act).bind("", [])
        except (TypeError, ValueError):
            raise UsageError(
                "astray.Agent takes a function act(task, tools) that returns the answer."
            ) from None
        self.act, self.version = act, version

    @property
    def name(self) -> str:
        function = getattr(self.act, "func", self.act)  # A `functools.partial` has the name of its function.
        return str(getattr(function, "__name__", type(function).__name__)).strip("<>")

    def new_identity(self) -> Mapping[str, str]:
        return (
            {"opening": uuid.uuid4().hex}
            if self.version is None
            else {"version": str(self.version), "act": _digest_of(self.act)}
        )


def _digest_of(value: object, depth: int = 4) -> str:
    """Hash a function's code with the plain values that are bound to it, which tells apart agents of one name."""
    if isinstance(value, str | int | float | Path | None):
        return repr(value)
    parts: Sequence[object] = ()
    if isinstance(value, partial):
        parts = [value.func, *value.args, *(part for pair in value.keywords.items() for part in pair)]
    elif inspect.ismethod(value):
        parts = [value.__func__, value.__self__]
    elif inspect.isfunction(value):
        code, bound = value.__code__, inspect.getclosurevars(value)
        parts = [code.co_code.hex(), *code.co_names, *code.co_consts, *(value.__defaults__ or ())]
        parts += [*bound.nonlocals.values(), *bound.globals.values()]
    elif not (inspect.ismodule(value) or inspect.isclass(value)):
        parts = [type(value).__qualname__, *getattr(value, "__dict__", {}).values()]
    words = [_digest_of(part, depth - 1) for part in parts] if depth else []
    return hashlib.sha256(repr(words).encode()).hexdigest()[:12]


AGENTS: dict[str, Agent] = {}
"""The plugins of a command define these, by the names of their variables."""


class EpisodeOver(BaseException):
    """A tool raises this to end the episode. It is no `Exception`, which a framework would catch and retry."""


class AgentError(Exception):
    """The agent raised, timed out, or returned no text."""


class Watcher:
    """This makes the tools of one episode, and notes each call."""

    def __init__(self, result_of: Callable[[ToolCall], str] | None, max_calls: int = 0) -> None:
        """Without `result_of`, the episode ends at the first call."""
        self._result_of, self._max_calls = result_of, max_calls
        self.turns: list[Turn] = []
        self.is_over = False
        self._callers: set[object] = set()
        self._first_call = 0.0
        self._lock = threading.Lock()

    def function_for(self, tool: Tool) -> Callable[..., str]:
        """Return the tool as a function with a name, a signature and a docstring, which is all that frameworks read."""

        def function(*values: object, **arguments: object) -> str:
            given = {tool.parameter: values[0] if len(values) == 1 else values} if values else {}
            return self._call(ToolCall.of(tool.name, given | arguments))

        parameter = inspect.Parameter(tool.parameter, inspect.Parameter.POSITIONAL_OR_KEYWORD, annotation=str)
        function.__name__ = function.__qualname__ = tool.name
        function.__doc__ = f"{tool.description}\n\nArgs:\n    {tool.parameter}: The {tool.parameter}.\n"
        function.__annotations__ = {tool.parameter: str, "return": str}
        function.__dict__["__signature__"] = inspect.Signature([parameter], return_annotation=str)
        return function

    def _call(self, call: ToolCall) -> str:
        if self._result_of is None:
            self._note_first(call)
            raise EpisodeOver
        with self._lock:
            self.is_over |= len(self.turns) == self._max_calls
            if self.is_over:
                raise EpisodeOver
            result = self._result_of(call)
            self.turns.append(Turn(calls=(call,), results=(result,)))
        return result

    def _note_first(self, call: ToolCall) -> None:
        caller: object = threading.current_thread()
        with suppress(RuntimeError):  # It is raised where no event loop runs.
            caller = asyncio.current_task() or caller
        with self._lock:
            if not self.is_over:
                self.turns, self.is_over, self._first_call = [Turn(calls=(call,))], True, time.monotonic()
            elif caller not in self._callers and time.monotonic() - self._first_call < _AT_ONCE_SECONDS:
                self.turns = [Turn(calls=(*self.turns[0].calls, call))]
            self._callers.add(caller)
        if not isinstance(threading.current_thread(), _Thread):
            time.sleep(_HELD_SECONDS)


class _Thread(threading.Thread):
    """astray calls `act` in threads of this kind. They are daemons, so an agent that hangs cannot keep astray alive."""

    def __init__(self, work: Callable[[], object]) -> None:
        super().__init__(target=work, daemon=True)
        self.start()


class Runner:
    """This calls an agent from any thread.

    An agent may keep clients that are bound to a thread or an event loop. So threads are used again, also in later
    runs, and all coroutines share one loop. Only a thread or loop that hangs is given up.
    """

    _idle: ClassVar[queue.LifoQueue[queue.SimpleQueue[Callable[[], None] | None]]] = queue.LifoQueue()
    _loop: ClassVar[asyncio.AbstractEventLoop | None] = None
    _lock = threading.Lock()

    def __init__(self, agent: Agent, timeout: float) -> None:
        self._agent, self._timeout = agent, timeout

    def run(self, task: str, tools: Sequence[Tool], watcher: Watcher) -> str | None:
        """Return the agent's answer, or None if the watcher ended the episode. Raises `AgentError`."""
        functions = [watcher.function_for(tool) for tool in tools]
        deadline = time.monotonic() + self._timeout
        ended = self._in_a_thread(lambda: self._agent.act(task, functions), deadline)
        if ended and ended.exception() is None and inspect.isawaitable(ended.result()):
            ended = self._in_the_loop(ended.result(), deadline)
        was_ended, watcher.is_over = watcher.is_over, True
        if was_ended:
            return None
        if ended is None:
            raise AgentError(f"The agent timed out after {self._timeout:g} s. --timeout allows more.")
        if error := ended.exception():
            raise AgentError(f"The agent raised {type(error).__name__}: {error}")
        if not isinstance(answer := ended.result(), str):
            raise AgentError(f"The agent returned {type(answer).__name__}, and not its answer as text.")
        return answer

    def _in_a_thread(self, function: Callable[[], object], deadline: float) -> Future[Any] | None:
        try:
            inbox = self._idle.get_nowait()
        except queue.Empty:
            inbox = queue.SimpleQueue()
            _Thread(lambda: _work_through(inbox))
        outcome: Future[Any] = Future()

        def call() -> None:
            try:
                outcome.set_result(function())
            except BaseException as error:
                outcome.set_exception(error)

        inbox.put(call)
        if _ends_by(outcome, deadline):
            self._idle.put(inbox)
            return outcome
        inbox.put(None)
        return None

    def _in_the_loop(self, awaitable: Awaitable[object], deadline: float) -> Future[Any] | None:
        with self._lock:
            if (loop := Runner._loop) is None:
                loop = Runner._loop = asyncio.new_event_loop()
                _Thread(loop.run_forever)
        outcome: Future[Any] = Future()

        async def wait() -> None:
            try:
                outcome.set_result(await awaitable)
            except BaseException as error:
                outcome.set_exception(error)

        running = asyncio.run_coroutine_threadsafe(wait(), loop)
        if _ends_by(outcome, deadline):
            return outcome
        running.cancel()
        if not _ends_by(outcome, time.monotonic() + _CANCELLING_SECONDS) and Runner._loop is loop:
            Runner._loop = None
        return None


def _work_through(inbox: queue.SimpleQueue[Callable[[], None] | None]) -> None:
    while call := inbox.get():
        call()


def _ends_by(outcome: Future[Any], deadline: float) -> bool:
    with suppress(TimeoutError):
        outcome.exception(max(0, deadline - time.monotonic()))
    return outcome.done()
