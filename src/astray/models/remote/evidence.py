"""Whether a remote model thought in a reply, and for how many tokens. Unknown is never taken for none."""

import re

from astray.models.remote.client import Written
from astray.models.thinking import THINK_BLOCKS, THINKING, has_thinking, missing_opening, without_thinking

_UNSEEN = 32
"""A reply without thinking is billed at most this many tokens beyond its text, for marks and a stop string."""
_USUALLY_UNSEEN = 8
_TOKENIZERS_DIFFER = 1.5
_WORDS = re.compile(r"[A-Za-z ]")
_EMPTY_BLOCK = re.compile(
    "|".join(
        rf"\A\s*(?:{re.escape(start)}\s*)?{re.escape(end)}(?=\s*\S)" for start, end in THINK_BLOCKS.items()
    )
)
"""This says how a model starts an answer for which it does not think."""
_SUMMARISES = re.compile(r"claude(?!-3)|gemini|(?:^|[/:])(?:gpt-\d|o\d\b)")


def summarises(model: str) -> bool:
    """Return whether the model's maker gives out only a summary of its thinking, whichever service passes it on."""
    return _SUMMARISES.search(model.lower()) is not None


def service_reports_thinking(written: Written) -> bool:
    """Return whether the service itself says that the model thought."""
    return bool(written.reasoning.strip() or written.usage.reasoning or written.sealed)


def certainly_thought(written: Written) -> bool:
    """Return whether the model certainly thought: by the service's word, tags in the text, or the bill."""
    return service_reports_thinking(written) or _is_tagged(written.text) or _is_overbilled(written)


def may_have_thought(written: Written) -> bool:
    """Return whether it thought, or may have been cut off as it began to: at a tag, or by a limit spent on no reply."""
    text = _EMPTY_BLOCK.sub("", written.text)
    return (
        certainly_thought(written)
        or THINKING.search(text) is not None
        or any(end in text for end in THINK_BLOCKS.values())
        or (written.finish_reason == "length" and not written.text)
    )


def thinking_tokens(written: Written) -> int | None:
    """Return the service's count, or else an estimate from the billed output.

    It is zero only if the counts prove that.
    """
    if written.usage.reasoning:
        return written.usage.reasoning
    if not (billed := written.usage.output):
        return None
    if certainly_thought(written):
        visible = _likely_tokens(without_thinking(written.text)[0].strip())
        # A bill below what all the text would take shows that this tokenizer needs fewer tokens.
        shown = _likely_tokens(written.reasoning + written.text)
        return max(1, billed - round(visible * billed / max(billed, shown)))
    if written.counts_reasoning:
        return 0
    explained = billed <= _TOKENIZERS_DIFFER * _likely_tokens(written.text) + _USUALLY_UNSEEN
    return 0 if explained else None


def _is_tagged(text: str) -> bool:
    return has_thinking(missing_opening(text) + text)


def _is_overbilled(written: Written) -> bool:
    """Return whether more tokens are billed than the text has bytes. A refusal may be billed for withheld text."""
    most = len(written.text.encode(errors="replace")) + _UNSEEN
    return written.finish_reason != "refused" and written.usage.output > most


def _likely_tokens(text: str) -> float:
    """Estimate a text's tokens. Four English letters or spaces make a token, and so does any other character."""
    others = len(_WORDS.sub("", text))
    return others + (len(text) - others) / 4
