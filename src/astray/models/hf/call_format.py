"""This module learns from a chat template how its model writes a tool call, and reads such calls from a reply."""

import re
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from astray.models.base import MARK, common_length
from astray.models.thinking import THINK_BLOCKS, without_thinking
from astray.tool_use import Tool, ToolCall, Turn

Messages = list[dict[str, Any]]

SAMPLE_TOOL = Tool("astraysampletool", "Takes one id and returns another.", "astraysampleparameter")
_SAMPLE_VALUE = "astraysamplevalue"


class CallFormat(NamedTuple):
    """A call is written as these four texts, around its tool's name, its parameter and the value."""

    before_name: str
    before_parameter: str
    before_value: str
    after_value: str
    is_written_by_template: bool = True
    """Some templates describe the format to the model, but leave it to the caller to write earlier calls."""

    @property
    def after_name(self) -> str:
        """Return what follows a scored name, to tell `get_depot` from `get_depot_note`.

        It ends with a word if it can, since a tokenizer may join punctuation to what comes next.
        """
        found = re.match(r"\W*\w+", self.before_parameter)
        return found[0] if found else self.before_parameter

    def messages(self, turn: Turn) -> Messages:
        """Return an earlier turn and its results as chat messages."""
        said: dict[str, Any] = {"role": "assistant", "content": without_thinking(turn.text)[0].strip()}
        calls = list(zip(turn.call_ids, turn.calls, turn.results, strict=True))
        if self.is_written_by_template:
            said["tool_calls"] = [
                {"id": id, "type": "function", "function": {"name": call.name, "arguments": call.parsed}}
                for id, call, _ in calls
            ]
        else:
            said["content"] = "\n".join([said["content"], *map(self._written, turn.calls)]).strip()
        results = [
            {"role": "tool", "tool_call_id": id, "name": call.name, "content": result}
            for id, call, result in calls
        ]
        return [said, *results]

    def _written(self, call: ToolCall) -> str:
        parameter, value = next(iter(call.parsed.items()), ("", ""))
        start = f"{self.before_name}{call.name}{self.before_parameter}"
        return f"{start}{parameter}{self.before_value}{value}{self.after_value}"

    def read(self, reply: str, tools: Sequence[Tool]) -> tuple[str, tuple[ToolCall, ...]]:
        """Return a reply's text before its first call, and its calls. One that breaks the format has no arguments.

        Formats join several calls in many ways. So from the first call on, each name of a tool starts another.
        """
        opening = self._start.search(reply, len(reply) - len(_after_thinking(reply)))
        if opening is None:
            return reply, ()
        text, written = reply[: opening.start()], reply[opening.start() :]
        names = "|".join(re.escape(tool.name) for tool in tools)
        start, *pieces = re.split(rf"\b({names})\b", written)
        if self.before_parameter.count(SAMPLE_TOOL.name):
            pieces = [piece for place, piece in enumerate(pieces) if place % 4 > 1]  # Each name stands twice.
        calls = list(map(self._call_of, pieces[::2], pieces[1::2]))
        if len(calls) == 1 and not calls[0].parsed:  # JSON may have the arguments before the name.
            calls = [self._call_of(calls[0].name, start + pieces[1])]
        # A later name with no arguments is prose about a tool.
        return text, (*calls[:1], *(call for call in calls[1:] if call.parsed)) or (
            ToolCall("unknown_tool", written),
        )

    def _call_of(self, name: str, rest: str) -> ToolCall:
        # Only the first marks after a value are sought, since those that close the turn are no part of a reply.
        start, end = _loosely(self.before_value), _loosely(self.after_value.strip()[:2])
        found = re.search(rf"(\w+)\s*{start}([^<>\"]*?)\s*{end}", rest)
        return ToolCall.of(name, {found[1]: found[2].strip()}) if found else ToolCall(name, rest)

    @property
    def _start(self) -> re.Pattern[str]:
        """Return the pattern of a call's start: the tag that opens it, or else all that comes before the name."""
        tag = re.match(r"\s*(<[^<>]+>|\[\w+\])", self.before_name)
        return re.compile(re.escape(tag[1]) if tag else _loosely(self.before_name))


def _after_thinking(text: str) -> str:
    for end in THINK_BLOCKS.values():
        text = text.rpartition(end)[2]
    return text


def _loosely(words: str) -> str:
    """Return a pattern for these words with any white space around their marks."""
    return r"\s*".join(["", *map(re.escape, re.findall(r"\w+|\S", words)), ""]).removeprefix(r"\s*")


_HERMES = CallFormat('<tool_call>\n{"name": "', '", "arguments": {"', '": "', '"}}\n</tool_call>', False)


def call_format_of(render: Callable[[Messages], str]) -> CallFormat | None:
    """Return the format of a template, or None if it has none. `render` writes a chat that has `SAMPLE_TOOL`."""
    asked: Messages = [{"role": "user", "content": "Hello"}]
    prompt = render(asked)
    if SAMPLE_TOOL.name not in prompt:
        return None
    call = ToolCall.of(SAMPLE_TOOL.name, {SAMPLE_TOOL.parameter: _SAMPLE_VALUE})
    [said, _] = CallFormat("", "", "", "").messages(Turn(calls=(call,), results=("",)))
    called = render([*asked, said])
    if not called.startswith(prompt):
        prompt = called[: common_length(called, render([*asked, {"role": "assistant", "content": MARK}]))]
    parts = re.fullmatch(
        f"(.+?){SAMPLE_TOOL.name}(.+?){SAMPLE_TOOL.parameter}(.+?){_SAMPLE_VALUE}(.+)",
        called.removeprefix(prompt),
        re.DOTALL,
    )
    if parts:
        # The prompt closes any think block itself, with the white space that follows.
        opening = parts[1] if _after_thinking(parts[1]) == parts[1] else _after_thinking(parts[1]).lstrip()
        return CallFormat(opening, parts[2], parts[3], parts[4])
    return _HERMES if "<tool_call>" in called else None
