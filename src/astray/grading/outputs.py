"""This module chooses a file's columns, and reads each reply in each row.

An output cell may hold text, a list of lines, a list of samples or a provider's object, and may repeat the prompt.
"""

import logging
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import chain, islice
from pathlib import Path
from typing import NamedTuple

from astray.errors import UsageError
from astray.grading.problems import CHATS, last_problem, posed_in, problem_and_answer, text_of
from astray.grading.responses import (
    REQUEST_KEY,
    FileReply,
    SeparateThinking,
    decoded,
    failure_in,
    finish_reason_in,
    is_chat,
    is_filtered,
    reason_of,
    reasons_listed,
    replies_in,
    separate_thinking_in,
    tokens_in,
    unbatched,
    with_requests,
)
from astray.grading.rows import NoHeaderError, Row, Spellings, condition_spellings, label_in, read_rows
from astray.observations import Thought
from astray.reading.records import Reading
from astray.reading.solutions import read_solution
from astray.task.problem import Answer, Problem, WordProblem
from astray.task.text import answer as answer_of

# The names that each column may have, best first. In the authors' logs `output` holds the gold
# steps and `pred_output` the model's; their data files have only `gold_outputs`, and ProsQA's only `steps`.
COLUMNS = {
    "problem": ("problem", "input", "question", *CHATS),
    "output": ("pred_output", "output", "gold_outputs"),
    "answer": ("answer",),
    "finish_reason": ("finish_reason",),
    "model": ("model", "model_name", "model_id"),
    "thinking": ("thinking", "reasoning_content", "reasoning"),
}
_OTHER_OUTPUTS = ("response", "completion", *CHATS)
"""These columns hold the reply if the file has none of the usual ones."""
_GOLD = ("gold_outputs", "steps")
_PROSQA = {"question", "answer", "steps", "idx_to_symbol", "edges", "root", "target", "neg_target"}
_REQUIRED = ("problem", "output")
_OWN_NAMES = {role: role for role in COLUMNS}
_FIRST_ROWS = 100

log = logging.getLogger(__name__)


class FileLayout(NamedTuple):
    """This is what the user said of a file."""

    named: Mapping[str, str] = {}
    """This maps a role in `COLUMNS` to the column that the user named for it."""
    lists: str | None = None
    """This says whether a list of texts holds `lines` or `replies`."""
    requests: Path | None = None
    language: str | None = None


class GradedReply(NamedTuple):
    """This is one reply of a file, with its row, its problem and its reading."""

    row: Row
    problem: Problem | WordProblem
    right_answer: Answer | None
    reading: Reading
    posed: str = ""
    reply: str = ""
    thinking: SeparateThinking = SeparateThinking()
    thought: Thought | None = None
    """This is set if the thinking was read already, at the fork that was asked."""
    filtered: bool = False
    """This says whether a content filter or a refusal ended the reply."""
    answer_fault: str = ""
    """This is why the row's right answer could not be read."""


def open_rows(path: Path, layout: FileLayout) -> tuple[list[Row], Iterator[Row]]:
    """Return a file's first rows, which show what it holds, and all its rows."""
    names = [layout.named.get(role, name) for role in _REQUIRED for name in COLUMNS[role]]
    rows: Iterator[Row] = map(unbatched, read_rows(path, list(dict.fromkeys(names))))
    if layout.requests:
        rows = with_requests(rows, layout.requests)
    try:
        first = list(islice(rows, _FIRST_ROWS))
    except NoHeaderError as error:
        raise UsageError(f"{error} Name its columns with --problem-column and --output-column.") from None
    return first, chain(first, rows)


def columns_of(path: Path, first: Sequence[Row], named: Mapping[str, str]) -> dict[str, str]:
    """Choose the columns once for the file, so that a row without the model's output is never graded on the gold."""
    if all(row.fault for row in first):
        fault = f" Line {first[0].line}: {first[0].fault}." if first else ""
        raise UsageError(f"{path} has no rows that can be read.{fault}")
    columns = dict(_OWN_NAMES)
    for role, usual in COLUMNS.items():
        names = [named[role]] if role in named else list(usual)
        if role == "output" and role not in named:
            names += _OTHER_OUTPUTS
            # Beside any column of a model's own, whatever its name, `steps` must not be graded in its place.
            if all(row.fields.keys() <= _PROSQA for row in first):
                names.append("steps")
        if found := [name for name in names if any(row.has(name) for row in first)]:
            columns[role] = found[0]
        elif role in named or role in _REQUIRED:
            raise _no_column(path, first, role, named)
    if columns["output"] in _GOLD and "output" not in named:
        log.warning("%s has no model outputs, so its %s are graded.", path, columns["output"])
    if columns["thinking"] == "reasoning" and "thinking" not in named:
        log.warning(
            "The reasoning column of %s is read as the model's thinking. If it is not, rename it.", path
        )
    return columns


def _no_column(path: Path, first: Sequence[Row], role: str, named: Mapping[str, str]) -> UsageError:
    present = dict.fromkeys(name for row in first for name in row.fields)
    if role == "problem" and role not in named and {REQUEST_KEY, "output"} <= present.keys():
        return UsageError(
            f"{path} is a batch's output, which lacks the prompts. Give the batch's input file with --requests FILE, "
            "or name a column with --problem-column."
        )
    return UsageError(
        f"{path} has no column {named.get(role, role)!r}; it has {', '.join(present)[:500]}. "
        f"Name one with --{role.replace('_', '-')}-column."
    )


def outputs_of(
    rows: Iterable[Row], layout: FileLayout, columns: Mapping[str, str] = _OWN_NAMES
) -> Iterator[GradedReply | Row]:
    """Yield the reading of each reply, or the row with its fault."""
    conditions, models = condition_spellings(), Spellings()
    if columns["output"] in ("pred_output", *_GOLD):
        layout = layout._replace(lists=layout.lists or "lines")
    warned = layout.lists is not None
    for row in rows:
        if row.fault:
            yield row
            continue
        tidy = {"id": label_in(row, "id"), "condition": conditions.of(label_in(row, "condition"))}
        labels = {
            "model": models.of(label_in(row, columns["model"])),
            REQUEST_KEY: label_in(row, REQUEST_KEY),
        }
        known = tuple((name, value) for name, value in labels.items() if value is not None)
        row = row._replace(fields=row.fields | tidy, labels=row.labels + known)
        try:
            yield from _graded_replies(row, columns, layout)
            if not warned and is_joined_on_trust(row.get(columns["output"])):
                warned = True
                log.warning(
                    "Lists are read as the lines of one reply. If each item is a reply, add --lists replies."
                )
        except UsageError as error:
            yield row._replace(fault=str(error))


def _around(row: Row, path: str) -> list[object]:
    """Return the objects around a nested output, as around `choices.0.message.content`, from the innermost."""
    return [row.get(path[: mark.start()]) for mark in re.finditer(r"[.\[]", path)][::-1]


def _thinking(row: Row, columns: Mapping[str, str], replies: Sequence[FileReply]) -> list[SeparateThinking]:
    """Return the separate thinking of each reply.

    What stands once in a row with several replies belongs to none of them.
    """
    own, around = row.get(columns["thinking"]), _around(row, columns["output"])
    if len(replies) > 1:
        each = own if isinstance(own, list) and len(own) == len(replies) else [None] * len(replies)
        return [
            SeparateThinking(text) if isinstance(text, str) else one.thinking
            for one, text in zip(replies, each, strict=True)
        ]
    named = (
        SeparateThinking(text_of(own, columns["thinking"]))
        if isinstance(own, str | list)
        else SeparateThinking()
    )
    found = next(
        (one for one in (named, replies[0].thinking, *map(separate_thinking_in, around)) if any(one)),
        SeparateThinking(),
    )
    return [found._replace(tokens=tokens_in(decoded(row.get(columns["output"])), *around, row.fields))]


def _finish_reasons(row: Row, columns: Mapping[str, str], replies: Sequence[FileReply]) -> list[str | None]:
    """Return why each reply ended, from its column, the reply's own object, or the nearest object around it."""
    column = row.get(columns["finish_reason"])
    listed = column if isinstance(column, list) else reasons_listed(row)
    if len(listed) == len(replies):
        return [reason_of(reason) for reason in listed]
    around = map(finish_reason_in, [*_around(row, columns["output"]), row.fields])
    nearest = next(filter(None, around), None)
    named = reason_of(column) if columns["finish_reason"] != "finish_reason" else None
    return [named or reply.finish_reason or nearest for reply in replies]


def _graded_replies(row: Row, columns: Mapping[str, str], layout: FileLayout) -> list[GradedReply]:
    if failure := failure_in(row, cell := row.get(columns["output"])):
        raise UsageError(f"its request failed ({failure})")
    posed = posed_in(row.get(columns["problem"]), columns["problem"])
    # Chinese and Japanese have no spaces.
    if len(posed.split()) < 2 and (posed.isascii() or len(posed) < 8):
        raise UsageError(f"its {columns['problem']} {posed[:40]!r} is not a problem")
    if not row.has(columns["output"]):
        raise UsageError(f"it has no {columns['output']}")
    golds = [row.get(columns["answer"])]
    if columns["output"] == "pred_output":
        golds.append(row.get("output"))
    answer_fault = ""
    try:
        problem, answer = problem_and_answer(row, posed, *golds, language=layout.language)
    except UsageError as error:
        # The reply can still be read. A fault of the problem itself is raised again here.
        problem, answer = problem_and_answer(row, posed)
        answer_fault = str(error)
    if answer is None and isinstance(problem, Problem):
        answer = answer_of(problem)
    replies, outputs = replies_of(cell, columns["output"], layout.lists), []
    # Python writes a cell that holds a number as English does.
    language = "en" if isinstance(cell, float) else layout.language
    endings = zip(
        replies, _finish_reasons(row, columns, replies), _thinking(row, columns, replies), strict=True
    )
    for epoch, (written, finish_reason, thinking) in enumerate(endings, 1):
        if finish_reason and finish_reason.lower() in ("error", "abort"):
            raise UsageError(f"its request failed (its finish reason is {finish_reason.lower()})")
        reply, filtered = without_echo(written.text, posed), is_filtered(finish_reason)
        own = row._replace(labels=(*row.labels, ("epoch", epoch))) if len(replies) > 1 else row
        reading = read_solution(reply, "content_filter" if filtered else finish_reason, problem, language)
        outputs.append(
            GradedReply(own, problem, answer, reading, posed, reply, thinking, None, filtered, answer_fault)
        )
    return outputs


_CONCLUDES = re.compile(r"(?:answer(?: is|:)|####|\\boxed)\W{0,8}\d|\A\W*[\d.,]+\W*\Z", re.IGNORECASE)


def replies_of(cell: object, name: str, lists: str | None) -> list[FileReply]:
    """Return the replies in an output cell.

    `lists` says what a list of texts holds: `lines`, `replies`, or None if the list must show it.
    """
    value = decoded(cell)
    if isinstance(value, dict) or is_chat(value):
        return [one._replace(text=text_of(one.text, name)) for one in replies_in(value)]
    if isinstance(value, list) and len(value) > 1 and (lists or _kind_of(value, name)) == "replies":
        return [reply for one in value for reply in replies_of(one, name, "lines")]
    if isinstance(value, list) and len(value) == 1:
        return replies_of(value[0], name, lists)
    return [FileReply("" if value is None else text_of(value, name))]


def _kind_of(items: list[object], name: str) -> str:
    if not all(isinstance(item, str) for item in items):
        return "replies"
    texts = [str(item).strip() for item in items if str(item).strip()]
    conclusions = sum(_CONCLUDES.search(text) is not None for text in texts)
    alike = len(texts) > 1 and len({re.sub(r"\d+", "", text) for text in texts}) == 1
    spanning = any("\n" in text for text in texts)
    # One reply may state its answer twice, as in `The answer is 78.` and then `#### 78`.
    stated = {re.findall(r"\d[\d,]*(?:\.\d+)?|$", text)[0] for text in texts if _CONCLUDES.search(text)}
    if conclusions == len(texts) > 1 and (alike or spanning or len(stated) > 1):
        return "replies"
    if len(stated) > 1 or alike or spanning:
        raise UsageError(
            f"its {name} may list several replies, or the lines of one; say which with --lists replies or --lists lines"
        )
    return "lines"


def is_joined_on_trust(cell: object) -> bool:
    """Return whether it is a list of texts in which none gives an answer, so that nothing shows them to be lines."""
    value = decoded(cell)
    texts = value if isinstance(value, list) and len(value) > 1 else [None]
    return all(isinstance(one, str) and not _CONCLUDES.search(one) for one in texts)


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
