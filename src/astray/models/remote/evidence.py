"""Whether a remote model thought in a reply, and for how many tokens. Unknown is never taken for none."""

import re

from astray.models.remote.client import Written
from astray.models.thinking import THINK_BLOCKS, THINKING, has_thinking, without_thinking

_UNSEEN = 32
"""The most tokens that a reply without thinking is billed beyond its text: marks of its turn, and a stop string."""
_USUALLY_UNSEEN = 8
_TOKENIZERS_DIFFER = 1.5
_WORDS = re.compile(r"[A-Za-z ]")
_EMPTY_BLOCK = re.compile(
    "|".join(
        rf"\A\s*(?:{re.escape(start)}\s*)?{re.escape(end)}(?=\s*\S)" for start, end in THINK_BLOCKS.items()
    )
)
"""How a model starts an answer for which it does not think."""
_SUMMARISES = re.compile(r"claude(?!-3)|gemini|(?:^|[/:])(?:gpt-\d|o\d\b)")


def summarises(model: str) -> bool:
    """Whether the model's maker gives out only a summary of its thinking, whichever service passes it on."""
    return _SUMMARISES.search(model.lower()) is not None


def has_reasoned(written: Written) -> bool:
    """Whether the service itself says that the model thought."""
    return bool(written.reasoning.strip() or written.usage.reasoning or written.sealed)


def thought(written: Written) -> bool:
    """Whether the model certainly thought: by the service's word, tags in the text, or the bill."""
    return has_reasoned(written) or _is_tagged(written.text) or _is_overbilled(written)


def shows_thinking(written: Written) -> bool:
    """Whether it thought, or may have been cut off as it began to: at a tag, or by a limit spent on no reply."""
    text = _EMPTY_BLOCK.sub("", written.text)
    return (
        thought(written)
        or THINKING.search(text) is not None
        or any(end in text for end in THINK_BLOCKS.values())
        or (written.finish_reason == "length" and not written.text)
    )


def thinking_tokens(written: Written) -> int | None:
    """The service's count, else an estimate from the billed output. Zero only if the counts prove it."""
    if written.usage.reasoning:
        return written.usage.reasoning
    if not (billed := written.usage.output):
        return None
    if thought(written):
        visible = _likely_tokens(without_thinking(written.text)[0].strip())
        # A bill below what all the text would take shows that this tokenizer needs fewer tokens.
        shown = _likely_tokens(written.reasoning + written.text)
        return max(1, billed - round(visible * billed / max(billed, shown)))
    if written.counts_reasoning:
        return 0
    explained = billed <= _TOKENIZERS_DIFFER * _likely_tokens(written.text) + _USUALLY_UNSEEN
    return 0 if explained else None


def _is_tagged(text: str) -> bool:
    # Where the template opened the block, the reply has only its end.
    opened = next((start for start, end in THINK_BLOCKS.items() if end in text and start not in text), "")
    return has_thinking(opened + text)


def _is_overbilled(written: Written) -> bool:
    """No tokenizer takes more than a token for a byte. A filter may withhold text that is billed."""
    most = len(written.text.encode(errors="replace")) + _UNSEEN
    return written.finish_reason != "refused" and written.usage.output > most


def _likely_tokens(text: str) -> float:
    """Four English letters or spaces make a token, and so does any other character."""
    others = len(_WORDS.sub("", text))
    return others + (len(text) - others) / 4
