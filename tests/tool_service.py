"""Planted agents behind each service's tool calling. They share no code with astray, and are as strict as the APIs.

A policy is given a `Seen`, and returns the text of its reply, or its calls as (name, arguments).
"""

import json
import random
import re
from typing import NamedTuple

from loopback import (
    anthropic_error,
    anthropic_reply,
    gemini_error,
    gemini_reply,
    openai_error,
    openai_reply,
    responses_reply,
)

SIGNATURE = "c2lnbmVk"


class Seen(NamedTuple):
    task: str
    tools: list[tuple[str, str, str]]
    """Each has its name, its description and its parameter."""
    results: list[tuple[str, str]]
    """Each earlier call has its tool's name and its result."""
    system: str = ""

    @property
    def goal(self):
        return re.search(r"Find the (\w+)_id", self.task)[1]

    @property
    def ids(self):
        """The id of each kind that is known."""
        given = re.findall(r"The (\w+)_id is (K\d+)", self.task)
        fetched = [(name.removeprefix("get_"), result) for name, result in self.results]
        return {kind: id for kind, id in [*given, *fetched] if id.startswith("K")}

    @property
    def takes(self):
        """For each kind, the kind that its tool takes."""
        return {name.removeprefix("get_"): parameter.removesuffix("_id") for name, _, parameter in self.tools}

    @property
    def way(self):
        """The kinds that are still to be fetched, in order."""
        way, kind, takes, ids = [], self.goal, self.takes, self.ids
        while kind not in ids:
            way.insert(0, kind)
            kind = takes[kind]
        return way

    @property
    def usable(self):
        ids = self.ids
        return [kind for kind, taken in self.takes.items() if taken in ids and kind not in ids]

    def call(self, kind):
        taken = self.takes[kind]
        return f"get_{kind}", {f"{taken}_id": self.ids.get(taken, "K00000")}


def looks_alike(seen):
    return [kind for kind in seen.usable if kind.startswith(seen.goal)]


def planted(horizon, when_lost=looks_alike):
    """An agent that finds the way half the time at its horizon. Otherwise it takes one of `when_lost`, or guesses."""

    def policy(seen):
        if not (way := seen.way):
            return f"It is {seen.ids[seen.goal]}."
        luck = random.Random(str(seen))
        if luck.random() < 1 / (1 + (len(way) / horizon) ** 8):
            return [seen.call(way[0])]
        return [seen.call(luck.choice(when_lost(seen) or seen.usable))]

    return policy


class ToolService:
    def __init__(self, policy, most_tools=None):
        self.policy, self.most_tools = policy, most_tools

    def __call__(self, request):
        body, path = request.body, request.path
        if ":stream" in path:
            return self._gemini(body)
        routes = {"messages": self._anthropic, "responses": self._responses, "completions": self._chat}
        return routes[path.rpartition("/")[2]](body)

    def _answer(self, seen):
        """Return the text, the calls and the tokens. Only the task and the one-tool check reach the policy."""
        tokens = len(str(seen)) // 4, 20
        if not seen.tools or "Check.)" in seen.task or "one word" in seen.task:
            return "One, two", [], tokens
        said = [seen.call(seen.goal)] if len(seen.tools) == 1 else self.policy(seen)
        return (said, [], tokens) if isinstance(said, str) else ("", said, tokens)

    def _has_too_many(self, tools):
        return self.most_tools and len(tools) > self.most_tools

    def _chat(self, body):
        declared = [one["function"] for one in body.get("tools", ())]
        if self._has_too_many(declared):
            return openai_error(400, f"Invalid 'tools': array too long. Expected at most {self.most_tools}.")
        said = {role: [one for one in body["messages"] if one["role"] == role] for role in _ROLES}
        names, results = {}, []
        for message in body["messages"]:
            names |= {call["id"]: call["function"]["name"] for call in message.get("tool_calls", ())}
            if message["role"] == "tool":
                results.append((names[message["tool_call_id"]], message["content"]))
        system = "".join(one["content"] for one in said["system"])
        text, calls, tokens = self._answer(Seen(_text(said["user"][0]), _tools(declared), results, system))
        if not calls:
            return openai_reply(text, tokens=tokens)
        made = [
            {
                "id": f"c{len(results) + at}",
                "type": "function",
                "function": {"name": name, "arguments": _json(own)},
            }
            for at, (name, own) in enumerate(calls)
        ]
        return openai_reply("", "tool_calls", tokens=tokens, tool_calls=made)

    def _responses(self, body):
        items = body["input"]
        names = {one["call_id"]: one["name"] for one in items if one.get("type") == "function_call"}
        results = [(names[one["call_id"]], one["output"]) for one in items if "output" in one]
        if any("id" in one for one in items) and not any(one.get("encrypted_content") for one in items):
            return openai_error(400, "A function call was provided without its reasoning item.")
        system = "".join(one["content"] for one in items if one.get("role") == "system")
        task = _text(next(one for one in items if one.get("role") == "user"))
        text, calls, tokens = self._answer(Seen(task, _tools(body.get("tools", ())), results, system))
        reply = responses_reply(None if calls else text, tokens=tokens)
        if "reasoning.encrypted_content" in body.get("include", ()):
            reply["output"][0]["encrypted_content"] = SIGNATURE
        for at, (name, own) in enumerate(calls):
            ids = {"id": f"fc_{at}", "call_id": f"c{len(results) + at}"}
            reply["output"].append({"type": "function_call", **ids, "name": name, "arguments": _json(own)})
        return reply

    def _anthropic(self, body):
        blocks = [block for message in body["messages"][1:] for block in message["content"]]
        names = {one["id"]: one["name"] for one in blocks if one["type"] == "tool_use"}
        results = [
            (names[one["tool_use_id"]], one["content"]) for one in blocks if one["type"] == "tool_result"
        ]
        thinks = "thinking" in body
        if thinks and blocks and blocks[0].get("signature") != "c2ln":
            return anthropic_error(400, "Expected `thinking` or `redacted_thinking`, but found `tool_use`.")
        tools = _tools(body.get("tools", ()), "input_schema")
        text, calls, tokens = self._answer(
            Seen(_text(body["messages"][0]), tools, results, body.get("system", ""))
        )
        thinking = "Hm." if thinks else None
        reply = anthropic_reply(text, "tool_use" if calls else "end_turn", tokens=tokens, thinking=thinking)
        for at, (name, own) in enumerate(calls):
            reply["content"].append(
                {"type": "tool_use", "id": f"c{len(results) + at}", "name": name, "input": own}
            )
        return reply

    def _gemini(self, body):
        declared = [one for group in body.get("tools", ()) for one in group["functionDeclarations"]]
        if self._has_too_many(declared):
            return gemini_error(400, f"At most {self.most_tools} function declarations can be specified.")
        firsts = [one["parts"][0] for one in body["contents"] if one["role"] == "model"]
        if any(
            one.get("thoughtSignature") not in (SIGNATURE, "skip_thought_signature_validator")
            for one in firsts
        ):
            return gemini_error(400, "Function call is missing a thought_signature.")
        answers = [part.get("functionResponse") for one in body["contents"] for part in one["parts"]]
        results = [(one["name"], one["response"]["output"]) for one in answers if one]
        system = "".join(part["text"] for part in body.get("systemInstruction", {}).get("parts", ()))
        seen = Seen(body["contents"][0]["parts"][0]["text"], _tools(declared), results, system)
        text, calls, tokens = self._answer(seen)
        reply = gemini_reply(text, tokens=tokens, totalTokenCount=sum(tokens))
        if calls:
            parts = [{"functionCall": {"name": name, "args": own}} for name, own in calls]
            parts[0]["thoughtSignature"] = SIGNATURE
            reply["candidates"][0]["content"]["parts"] = parts
        return reply


_ROLES = ("system", "user")


def _text(message):
    content = message["content"]
    return content if isinstance(content, str) else "".join(part["text"] for part in content)


def _json(arguments):
    return arguments if isinstance(arguments, str) else json.dumps(arguments)


def _tools(declared, schema="parameters"):
    return [(one["name"], one["description"], *one[schema]["required"]) for one in declared]


def as_agent(policy):
    """Return the function `act` of an agent that follows a policy."""

    def act(task, tools):
        described = [
            (one.__name__, one.__doc__.splitlines()[0], *list(one.__annotations__)[:1]) for one in tools
        ]
        seen, by_name = Seen(task, described, []), {one.__name__: one for one in tools}
        while not isinstance(said := policy(seen), str):
            seen.results.extend((name, by_name[name](**arguments)) for name, arguments in said)
        return said

    return act
