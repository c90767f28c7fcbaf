"""These are the records of tool use, in no service's format: a tool, a call of one, and a turn of the model's."""

import json
from dataclasses import dataclass
from typing import Any, NamedTuple


class Tool(NamedTuple):
    """A tool takes one id, as text."""

    name: str
    description: str
    parameter: str

    @property
    def schema(self) -> dict[str, Any]:
        """Return the JSON Schema of its arguments."""
        return {
            "type": "object",
            "properties": {self.parameter: {"type": "string"}},
            "required": [self.parameter],
        }

    @property
    def declaration(self) -> dict[str, Any]:
        """Return the tool as OpenAI's chat completions and most chat templates take it."""
        function = {"name": self.name, "description": self.description, "parameters": self.schema}
        return {"type": "function", "function": function}

    def __str__(self) -> str:
        return f"{self.name}({self.parameter}): {self.description}"


@dataclass(frozen=True)
class ToolCall:
    """This is a call as the model made it, which may be of no known tool."""

    name: str
    arguments: str
    """They are JSON, unless the model wrote something else."""
    id: str = ""
    """The service, if there is one, ties the result to the call by this."""

    @classmethod
    def of(cls, name: str, arguments: object, id: str = "") -> "ToolCall":
        return cls(name, json.dumps(arguments, default=repr), id)

    @property
    def parsed(self) -> dict[str, Any]:
        """Return the arguments by name. There are none if they are not a JSON object."""
        try:
            arguments = json.loads(self.arguments)
        except (ValueError, RecursionError):
            return {}
        return arguments if isinstance(arguments, dict) else {}

    def __str__(self) -> str:
        return f"{self.name}({self.arguments})"


@dataclass(frozen=True)
class Turn:
    """This is one reply of the model, with what its calls returned."""

    text: str = ""
    calls: tuple[ToolCall, ...] = ()
    results: tuple[str, ...] = ()
    """There is one for each call, or none if the episode ended here."""
    tokens: int | None = None
    """The turn read and wrote this many tokens, if that is known."""
    native: str = ""
    """This is the turn as JSON in its service's format, with the signed thinking that must be sent back. It is
    never saved."""

    @property
    def call_ids(self) -> list[str]:
        """Return an id for each call. Those that are made up have nine letters and digits, as Mistral requires."""
        return [call.id or f"call{place:05}" for place, call in enumerate(self.calls)]

    def __str__(self) -> str:
        calls = [f"{call} returned {result}" for call, result in zip(self.calls, self.results, strict=False)]
        return "\n".join(filter(None, [self.text, *calls]))
