"""This module turns the logs of other harnesses into rows.

Inspect's logs go through Inspect's own reader. lm-eval's are the `samples_*.jsonl` that `--log_samples` writes.
"""

import logging
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Any

from astray.errors import UsageError, missing_extra
from astray.grading.outputs import COLUMNS
from astray.grading.problems import posed_in, problem_and_answer
from astray.grading.responses import SeparateThinking
from astray.grading.rows import INSPECT_FORMATS, Row, format_of
from astray.models.base import Completion
from astray.models.remote.endpoint import Scrubber
from astray.task.problem import Problem

if TYPE_CHECKING:
    from inspect_ai.event import Event
    from inspect_ai.log import EvalLog, EvalSample
    from inspect_ai.model import ModelOutput

_QUERY = re.compile(r"(://[^\s?]*)\?[^\s'\"]*")


def read_inspect_log(path: Path) -> "EvalLog":
    if not find_spec("inspect_ai"):
        raise missing_extra(f"{path} is an Inspect log. Reading it", "inspect")
    from inspect_ai.log import read_eval_log

    try:
        logged = read_eval_log(
            path.resolve(),
            format=INSPECT_FORMATS[format_of(path)],
            exclude_fields={"store", "attachments"},
        )
    except Exception as error:  # Each layer under Inspect's reader has errors of its own.
        # Only the kind of error is named, because its text may quote the log, keys and all.
        raise UsageError(
            f"{path} is an Inspect log that is damaged, cut short or from a newer Inspect ({type(error).__name__}). "
            "Copy it again, or upgrade inspect-ai."
        ) from None
    if not logged.samples:
        raise UsageError(
            f"{path} holds no samples (its status is {logged.status}). "
            "Let the evaluation finish, and run it without --no-log-samples."
        )
    return logged


def samples_unreached(logged: "EvalLog") -> int:
    """Return the number of samples that the evaluation planned but did not log."""
    planned = len(logged.eval.dataset.sample_ids or ()) * (logged.eval.config.epochs or 1)
    return max(0, planned - len(logged.samples or ()))


def samples_lacking(logged: "EvalLog") -> int:
    return samples_unreached(logged) + sum(failure_of(one) is not None for one in logged.samples or ())


def completion_of(output: "ModelOutput", max_tokens: int | None) -> Completion:
    """Return the reply without its reasoning blocks. There is none at all if a limit ended the sample first."""
    if not output.choices:
        return Completion("", "length")
    text, reason = output.message.text, output.stop_reason
    if reason == "content_filter":
        return Completion("", "refused")
    # Some providers, `hf` among them, give no reason.
    used_up = reason == "unknown" and max_tokens and output.usage and output.usage.output_tokens >= max_tokens
    return Completion(text, "length" if used_up or reason in ("max_tokens", "model_length") else "stop")


def separate_thinking_of(output: "ModelOutput") -> SeparateThinking:
    """Return the reply's reasoning blocks. A redacted one holds at most a summary."""
    content = output.message.content if output.choices else ""
    blocks = [one for one in content if not isinstance(one, str) and one.type == "reasoning"]
    texts = [one.summary or ("" if one.redacted else one.reasoning) for one in blocks]
    summarised = any(one.redacted or one.summary or one.signature for one in blocks)
    return SeparateThinking(
        "\n\n".join(filter(None, texts)), summarised, output.usage.reasoning_tokens if output.usage else None
    )


def limit_of_call(output: "ModelOutput", events: Sequence["Event"]) -> int | None:
    """Return the token limit of the model call that gave this output.

    Only the call's event has a provider's default or a solver's own limit. Later calls may be a grader's.
    """
    for event in reversed(events):
        if event.event == "model" and (event.output.model, event.output.usage) == (
            output.model,
            output.usage,
        ):
            return event.config.max_tokens
    return None


def token_limit(logged: "EvalLog", sample: "EvalSample") -> int | None:
    """Return the limit that this sample's reply was under. The log's own stands in where events were removed."""
    stated = logged.plan.config.max_tokens or logged.eval.model_generate_config.max_tokens
    return limit_of_call(sample.output, sample.events) or stated


def failure_of(sample: "EvalSample") -> str | None:
    if sample.invalidation:
        return "marked as invalid"
    return _brief(sample.error.message) if sample.error else None


def sample_row(place: int, sample: "EvalSample", fields: dict[str, Any], **labels: object) -> Row:
    if failure := failure_of(sample):
        return Row(place, {}, f"{sample.id!r} failed in epoch {sample.epoch} ({failure})")
    return Row(place, fields, labels=(("sample", sample.id), ("epoch", sample.epoch), *labels.items()))


def inspect_rows(logged: "EvalLog") -> Iterator[Row]:
    """Yield each sample of any task as a whole solution."""
    for place, sample in enumerate(logged.samples or (), 1):
        text, finish_reason, *_ = completion_of(sample.output, token_limit(logged, sample))
        reasoning, summarised, tokens = separate_thinking_of(sample.output)
        block = {"type": "reasoning", "summary" if summarised else "content": reasoning}
        known = {name: sample.metadata.get(name) for name in ("condition", "distractor_numbers")}
        fields = {
            "id": sample.metadata.get("id", sample.id),
            "problem": _problem_of_sample(sample),
            "output": [block, {"type": "text", "text": text}] if reasoning or summarised else text,
            "thinking_tokens": tokens,
            "answer": sample.target,
            "finish_reason": "length" if sample.limit else finish_reason,
        }
        row = sample_row(place, sample, known | fields)
        if sample.choices:
            row = Row(place, {}, "it is multiple choice, and has no written solution")
        yield row


def _problem_of_sample(sample: "EvalSample") -> str:
    """Return the problem's text: the last user message, since worked examples stand in earlier ones."""
    if isinstance(sample.input, str):
        return sample.input
    return next((message.text for message in reversed(sample.input) if message.role == "user"), "")


def _brief(message: str) -> str:
    """Return a provider's error, shortened and without secrets. It may quote a key, or an address that holds one."""
    return " ".join(Scrubber("").message(_QUERY.sub(r"\1", message)).split())[:160]


_LM_EVAL_FIELDS = {"doc_id", "doc", "arguments", "resps", "filtered_resps"}
_PROMPT, _SETTINGS = "arguments.gen_args_0.arg_0", "arguments.gen_args_0.arg_1"

log = logging.getLogger(__name__)


def is_lm_eval_log(path: Path, first: Sequence[Row], named: Mapping[str, str]) -> bool:
    """Return whether a file with these first rows is read as such a log. It is not if the user named its columns."""
    logged = any(row.fields.keys() >= _LM_EVAL_FIELDS for row in first)
    if logged and named:
        log.warning("%s has a line for each lm-eval filter. To count each reply once, name no columns.", path)
    return logged and not named


def lm_eval_rows(path: Path, lines: Iterable[Row]) -> Iterator[Row]:
    """Yield each raw reply once, though every filter has a line for it."""
    seen: set[int] = set()
    for line in lines:
        if line.fault:
            yield line
        elif not (replies := _replies(path, line)):
            yield Row(line.line, {}, "it is not a sample with a prompt and a reply, as lm-eval 0.4 logs them")
        elif (key := hash(repr((line.get("doc_id"), line.get(_PROMPT), replies)))) not in seen:
            if not seen:
                log.warning(
                    "lm-eval does not log why a reply ended. One that max_gen_toks cut off is read as if it were whole."
                )
            seen.add(key)
            try:
                fields = _fields(line)
            except UsageError as error:
                yield Row(line.line, {}, str(error))
                continue
            for epoch, reply in enumerate(replies, 1):
                labels = ("sample", line.get("doc_id")), ("epoch", epoch)
                yield Row(line.line, fields | {"output": reply}, labels=labels)


def _replies(path: Path, line: Row) -> list[object]:
    """Return a line's replies, one for each of the task's `repeats`."""
    requests = line.get("resps")
    if line.get(_PROMPT) is None or not isinstance(requests, list):
        return []
    if not isinstance(line.get(_SETTINGS), dict):
        raise UsageError(
            f"{path} is from an lm-eval task that scores log-likelihoods, so it holds no written replies. "
            "Grade the log of a task whose output_type is generate_until."
        )
    return requests[0] if len(requests) == 1 and isinstance(requests[0], list) else []


def _fields(line: Row) -> dict[str, object]:
    name = line.get("doc.id")
    return {
        "id": line.get("doc_id") if name is None else name,
        "problem": _problem_of_line(line),
        "answer": line.get("target"),
        **{name: line.get(f"doc.{name}") for name in ("condition", "distractor_numbers")},
    }


def _problem_of_line(line: Row) -> str | None:
    """Return the document's problem, which has no worked examples, unless only the prompt has its context."""
    found = [line.get(f"doc.{name}") for name in COLUMNS["problem"]] + [line.get(_PROMPT)]
    texts = [posed_in(text, "problem") for text in found if isinstance(text, str) and text]
    graphs = (text for text in texts if isinstance(problem_and_answer(line, text)[0], Problem))
    return next(graphs, texts[0] if texts else None)
