"""This module knows the forms in which models mark their thinking, and separates it from the answer."""

import re
from collections.abc import Sequence
from typing import NamedTuple


class ThinkingForm(NamedTuple):
    """This says how one family of models opens and ends its thinking."""

    start: str
    end: str
    """This is all that the model writes between its thinking and its answer."""
    starts: str = ""
    """This is a pattern for `start`, where saved replies spell it in more than one way."""
    ends: str = ""
    """This is a pattern for `end`, in the same way."""
    padded: bool = True
    """This says whether the template sets `end` off with line breaks."""

    @property
    def patterns(self) -> tuple[str, str]:
        return self.starts or f"(?i:{re.escape(self.start)})", self.ends or f"(?i:{re.escape(self.end)})"


_HEADER = r"(?:<\|start\|>assistant\s?)?<\|channel\|>\s?"
FORMS = (
    ThinkingForm("<think>", "</think>"),  # DeepSeek, Qwen, GLM, Kimi K2, MiniMax M2
    ThinkingForm("[THINK]", "[/THINK]"),  # Mistral
    ThinkingForm("<seed:think>", "</seed:think>"),
    ThinkingForm("<mm:think>", "</mm:think>"),  # MiniMax
    ThinkingForm("◁think▷", "◁/think▷", padded=False),  # Kimi VL
    ThinkingForm(  # Kimi K3
        "<|open|>think<|sep|>",
        "<|close|>think<|sep|><|open|>response<|sep|>",
        ends=r"<\|close\|>think(?:<\|sep\|>)?(?:\s*+<\|open\|>response<\|sep\|>)?|<\|open\|>response<\|sep\|>",
        padded=False,
    ),
    ThinkingForm("<|channel>thought", "<channel|>", r"<\|channel>(?:thought)?", padded=False),  # Gemma 4
    ThinkingForm(  # gpt-oss. Decoding without special tokens leaves `analysisWe need…assistantfinalIt is…`.
        "<|channel|>analysis<|message|>",
        "<|end|><|start|>assistant<|channel|>final<|message|>",
        rf"{_HEADER}(?:analysis|commentary)(?:<\|message\|>)?|assistant(?:analysis|commentary)|"
        r"\A\s*+(?:analysis(?![ :,.])|analysis (?=[A-Z\d])|commentary(?=[A-Z]| to=))",
        rf"(?:<\|end\|>\s?)?{_HEADER}final(?:[^\n]{{0,40}}?<\|message\|>)?|assistantfinal|"
        r"(?<![\w ])assistant\sfinal\b|\Afinal(?=[A-Z\d])",
        padded=False,
    ),
    ThinkingForm("<|START_THINKING|>", "<|END_THINKING|>", padded=False),  # Cohere
    ThinkingForm("<|begin_of_thought|>", "<|end_of_thought|>"),
    # Tags that prompts ask for.
    *(
        ThinkingForm(f"<{name}>", f"</{name}>", rf"(?i:[<\[]{name}[>\]])", rf"(?i:[<\[]/{name}[>\]])")
        for name in ("thinking", "thought", "reasoning")
    ),
)
THINK_BLOCKS = {form.start: form.end for form in FORMS}
THINKING = re.compile(
    "|".join(r"(?:{}).*?(?:(?:{})\s*|\Z)".format(*form.patterns) for form in FORMS), re.DOTALL
)
"""This is a whole block with the blank after it, or one that is left open."""
_MARK = re.compile(
    "(?P<start>{})|{}".format(*map("|".join, zip(*(form.patterns for form in FORMS), strict=True)))
)
_PHRASE_MARKED = re.compile(
    r"\s*+(?:Here is my thought process:(?P<granite>.*?)Here is my response:|"
    r"(?:Here are my reasoning steps:)?+(?P<apriel>.*?)\[BEGIN FINAL RESPONSE\])",
    re.DOTALL,
)
"""This finds thinking that phrases mark. An ordinary reply may open with them too, so it counts only once it ends."""
_HINTS = ("<", "[", "◁", "analysis", "commentary", "assistant")


def _may_think(text: str) -> bool:
    """Return False if no form's mark can be in the text. This is much faster than the full pattern."""
    return text.startswith("final") or any(map(text.__contains__, _HINTS))


def _split(reply: str) -> list[tuple[str, bool]]:
    """Return the pieces between the marks, each with whether it is thinking."""
    pieces: list[tuple[str, bool]] = []
    if marked := _PHRASE_MARKED.match(reply):
        pieces.append((marked["granite"] or marked["apriel"] or "", True))
        reply = reply[marked.end() :]
    start, inside, settled = 0, False, 0
    for mark in _MARK.finditer(reply) if _may_think(reply) else ():
        pieces.append((reply[start : mark.start()], inside))
        if mark["start"] is None and not inside:
            # The chat template opened the block, so all of this was thinking.
            pieces[settled:] = [(piece, True) for piece, _ in pieces[settled:]]
            settled = len(pieces)
        start, inside = mark.end(), mark["start"] is not None
    return [*pieces, (reply[start:], inside)]


def without_thinking(reply: str) -> tuple[str, bool]:
    """Return the text outside all thinking, and whether the reply ends inside a block."""
    pieces = _split(reply)
    return "\n".join(piece for piece, inside in pieces if not inside), pieces[-1][1]


def thinking_in(reply: str) -> str:
    """Return all the thinking of a reply, without its marks.

    An inseparable reply gives all but its last paragraph, which is the least that its answer can be.
    """
    if is_inseparable(reply):
        return reply.strip().removeprefix("thought").rpartition("\n\n")[0].strip()
    return "\n".join(piece.strip() for piece, inside in _split(reply) if inside and piece.strip())


def is_inseparable(reply: str) -> bool:
    """Return whether it is Gemma 4's with its special tokens stripped, which leaves no mark where the thinking ends."""
    return reply.lstrip().startswith("thought\n") and "<channel|>" not in reply


def has_thinking(reply: str) -> bool:
    """Return whether a block of the reply holds anything. Models write an empty one when thinking is off."""
    return is_inseparable(reply) or bool(thinking_in(reply))


def open_block(rendered: str) -> str | None:
    """Return the tag of a think block that the template has just opened."""
    return next((start for start in THINK_BLOCKS if rendered.rstrip().endswith(start)), None)


def missing_opening(reply: str) -> str:
    """Return the opening tag that a reply lacks because the chat template wrote it, or an empty string."""
    return next((start for start, end in THINK_BLOCKS.items() if end in reply and start not in reply), "")


def closing(rendered: str) -> str:
    """Return the text that closes a think block which the template opened, or an empty string if it opened none."""
    start = open_block(rendered)
    return next((f"\n{one.end}\n\n" if one.padded else one.end for one in FORMS if one.start == start), "")


def find_stop(prefill: str, text: str, stops: Sequence[str]) -> int | None:
    """Return where in `text` the first stop string outside a think block starts.

    The blank after a block does not stop a reply by itself, or no answer could follow the thinking.
    """
    whole = prefill + text
    thoughts = THINKING.finditer(whole) if _may_think(whole) else ()
    blocks = [(each.start(), each.start() + len(each[0].rstrip()), each.end()) for each in thoughts]
    found = []
    for stop in filter(None, stops):
        at = whole.find(stop, len(prefill))
        for start, closed, end in blocks:
            if at >= 0 and at + len(stop) > start:
                at = whole.find(stop, max(at, closed, end - len(stop) + 1))
        if at >= 0:
            found.append(at - len(prefill))
    return min(found, default=None)
