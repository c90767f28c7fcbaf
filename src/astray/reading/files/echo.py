"""Removing the prompt from an output that was logged with it, as `generate` and pipelines return it."""

import re
from itertools import islice

from astray.reading.files.row_parsing import last_problem

_HEADING = re.compile(r"\b(?:Context|Question|Problem|Q|Example(?: \d+)?):|(?:^|\W)[uU]ser[\n:<]")
_WORK = re.compile(r"=\s*-?\$?\d|(?:answer(?: is|:)|####|boxed| has)\W{0,5}\d|<think", re.IGNORECASE)
_TURN = (
    r"\[/INST\]|<start_of_turn>model|<｜Assistant｜>|<\|assistant\|>|^Assistant:|^(?:assistant|model)$"
    r"|(?<=>)assistant(?:<\|end_header_id\|>|$)"
)
# What may stand between the problem and the reply: an instruction, a cue to answer, the assistant's turn.
_OPENING = re.compile(
    rf"\D{{0,300}}?(?:{_TURN})|\s*(?:Answer|A|Solution):|\D{{0,300}}?^Answer:$", re.MULTILINE
)


def without_echo(output: str, posed: str) -> str:
    """Return what follows the prompt, if the output starts with it. Worked examples may precede the problem."""
    if posed.split()[-1] not in output and "?" not in output:
        return output
    context, question = last_problem(posed)
    squeezed = "".join(output.split())
    for text in (posed, f"{context}Question:{question}", context + question):
        wanted = "".join(text.split())
        if (place := squeezed.find(wanted)) < 0:
            continue
        before = output[: _offset(output, place)]
        after = output[_offset(output, place + len(wanted) - 1) + 1 :]
        opening = _OPENING.match(after)
        if _is_prompt(before, opened=bool(opening) or wanted.endswith("Answer:")):
            return after[opening.end() if opening else 0 :].lstrip()
    return output


def _offset(text: str, nth: int) -> int:
    """Return where the text's `nth` visible character is."""
    return next(islice(re.finditer(r"\S", text), nth, None)).start()


def _is_prompt(before: str, *, opened: bool) -> bool:
    """Return whether the text before the problem starts a prompt, and not a reply that quotes the problem."""
    instruction, *examples = _HEADING.split(before)
    if _WORK.search(instruction) or instruction.strip(" \n.").isdigit():
        return False
    return opened or not instruction.strip() or any(map(_WORK.search, examples))
