"""This module finds the problem and the right answer in a row, and which rows with one `id` are one problem.

An `id` joins twins, whose texts differ. But files also hold ids that restart, or that name a batch or a run.
"""

import math
import re
from collections import Counter
from collections.abc import Sequence
from functools import lru_cache
from itertools import combinations, pairwise, product, starmap
from typing import Any, NamedTuple

from astray.errors import UsageError
from astray.grading.responses import decoded, is_chat, prompt_in
from astray.grading.rows import MISSING, TOO_LARGE, Row
from astray.reading.languages import is_foreign, rewritten, values_of, with_plain_numerals
from astray.reading.solutions import read_solution
from astray.reading.text import MOST_DIGITS, UNSIGNED
from astray.task.problem import Answer, Problem, WordProblem
from astray.task.text import parse, parse_worded

CHATS = ("messages", "conversation", "conversations")
"""These are the usual names of a column of chat messages."""

_PLAIN = re.compile(r"-?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?")
_MARKED = re.compile(r"(?P<sign>-?)(?P<digits>\d+(?:[.,]\d+)+)")
_DECORATION = re.compile(r"[$€£¥%円元]|(?<=\d)[ \u00a0\u202f'’](?=\d{3}\b)")
_WORKED = re.compile(r"####|[A-Za-z][:.,]?\s|\s[A-Za-z]")  # A spreadsheet's #DIV/0! is not the answer 0.
_COLOUR = re.compile(r"\x1b\[[\d;]*m")
_ESCAPED_BREAK = re.compile(
    r"(?:\\r)?\\n(?!(?:eq?|u|ot|otin|abla|eg|ewline|leq|geq|mid|onumber)\b)"
)  # Not LaTeX.
_INSTRUCTION = re.compile(r"\A\D*[.:!] ")
_PREMISE = re.compile(r" has \d+ (?:more|fewer) \w+ than [A-Z]")
_HUGE = re.compile(rf"(?<!\d)\d{{{MOST_DIGITS + 1}}}")


def text_of(value: object, what: str) -> str:
    """Return a cell as text. It may hold a string, a number or a list of lines."""
    if isinstance(value, list) and all(isinstance(line, str) for line in value):
        return "\n".join(value)
    if isinstance(value, bool) or not isinstance(value, str | int | float):
        raise UsageError(f"its {what} is missing or is not text")
    if isinstance(value, float) and not math.isfinite(value):
        raise UsageError(f"its {what} is not a finite number")
    text = _COLOUR.sub("", str(value).replace("\r\n", "\n"))
    # Some exports write each line break as a backslash and an n.
    return text if "\n" in text.strip() else _ESCAPED_BREAK.sub("\n", text)


def posed_in(cell: object, what: str) -> str:
    """Return the text of a problem's cell, which may also hold chat messages."""
    value = decoded(cell)
    if isinstance(value, dict) and "role" in value:
        value = [value]
    posed = _ESCAPED_BREAK.sub("\n", text_of(prompt_in(value) if is_chat(value) else value, what))
    if _HUGE.search(posed):
        raise UsageError(TOO_LARGE)
    return posed


def is_worked(answer: str) -> bool:
    """Return whether an answer has words, and is not a bare number."""
    return _WORKED.search(answer.strip()) is not None


def answer_in(row: Row, value: object, posed: str, language: str | None) -> float | None:
    """Return the answer in a cell, which holds a number or a worked solution.

    The result is None if it is empty or says `n/a`.
    """
    if not (words := _filled(value)):
        return None
    bare = _DECORATION.sub("", with_plain_numerals(words)).replace("−", "-").strip().lstrip("+")
    number: Answer | None = None
    if isinstance(value, str) and (marked := _MARKED.fullmatch(bare)):
        languages: tuple[str, ...] = ("en",)
        if language:
            languages = (language,)
        elif row.decimal_comma or is_foreign(posed):
            languages = ()
        values = values_of(marked["digits"], languages)
        if len(values) > 1:
            raise UsageError(
                f"its answer {words!r} may be a decimal or have a thousands mark; "
                "write it without doubt, or grade with --language"
            )
        number = float(f"{marked['sign']}{values[0]}") if values else None
    elif _PLAIN.fullmatch(bare):
        number = float(bare)
    elif is_worked(words):
        number = read_solution(rewritten(words, posed, language), None, None, "en").answer
    if number is None or isinstance(number, str) or not math.isfinite(number):
        raise UsageError(f"its answer {words[:40]!r} is not a number or a worked solution")
    return int(number) if float(number).is_integer() else number


def _filled(value: object) -> str:
    """Return the text of an answer's cell, or nothing if it stands for a missing value."""
    words = "" if value is None else text_of(value, "answer").strip()
    return "" if words in MISSING else words


def problem_and_answer(
    row: Row, posed: str, *cells: object, language: str | None = None
) -> tuple[Problem | WordProblem, Answer | None]:
    """Return the row's problem, and the right answer in the first of these cells that is not empty."""
    worded = _worded(posed)
    if worded and not worded.counts:
        return worded, next(filter(None, (_answer_in_words(worded, cell) for cell in cells)), None)
    answers = (answer_in(row, cell, posed, language) for cell in cells)
    answer = next((one for one in answers if one is not None), None)
    return worded or _problem_in(row, posed, answer), answer


@lru_cache(maxsize=64)
def _worded(posed: str) -> Problem | None:
    """Parse a problem of a domain with its own wording. Return None if the text is not in that domain's form."""
    try:
        if problem := parse_worded(posed):
            problem.answer()
    except UsageError:
        return None
    return problem


def _answer_in_words(problem: Problem, value: object) -> Answer | None:
    if not (words := _filled(value)):
        return None
    answer = read_solution(words, None, problem).answer
    if answer is None:
        raise UsageError(f"its answer {words[:40]!r} names no route or option of its problem")
    return answer


def _problem_in(row: Row, posed: str, answer: float | None) -> Problem | WordProblem:
    """Return the row's problem: a graph if the text is in the paper's form, and otherwise a word problem."""
    context, question = last_problem(posed)
    # A prompt may go on after the question, with an instruction or a chat template's tokens.
    asked, mark, rest = question.partition("?")
    asked = question if "?" in rest else asked + mark
    if graph := _graph(context, asked) or _graph(_INSTRUCTION.sub("", context), asked):
        return graph
    listed = (
        row.get("distractor_numbers") or row.get("redundant_numbers") or row.get("redundant_number") or []
    )
    written = " ".join(map(str, listed)) if isinstance(listed, list) else str(listed)
    if _HUGE.search(written):
        raise UsageError(TOO_LARGE)
    numbers = _numbers(written, posed)
    return WordProblem((context,) if context else (), question, answer, None, numbers)


def lacks_its_graph(problem: Problem | WordProblem) -> bool:
    """Return whether a text has the paper's sentences, and yet had to be taken as a word problem."""
    return (
        isinstance(problem, WordProblem)
        and len(_PREMISE.findall(" ".join([*problem.sentences, problem.question]))) > 2
    )


def _numbers(listed: str, posed: str) -> tuple[str, ...]:
    """Split a list of numbers. `100,200` is one number, unless the problem lacks it and has both 100 and 200."""
    numbers: list[str] = []
    for written in re.findall(UNSIGNED, listed):
        whole, parts = written.replace(",", ""), written.split(",")
        stated = {one.replace(",", "") for one in re.findall(UNSIGNED, posed)} if parts[1:] else {whole}
        numbers += parts if whole not in stated and stated.issuperset(parts) else [whole]
    return tuple(numbers)


def last_problem(posed: str) -> tuple[str, str]:
    """Return the context and question of the last problem in a prompt, which may also hold worked examples."""
    parts = [part for part in posed.split("Answer:") if "Question:" in part] or [posed]
    found = dict(re.findall(r"(Context|Question):((?:(?!Context:|Question:).)*)", parts[-1], re.DOTALL))
    if "Context" in found and "Question" in found:
        return " ".join(found["Context"].split()), " ".join(found["Question"].split())
    whole = parts[-1].replace("Context:", "").replace("Question:", "")
    # What follows the question mark without a number is an instruction, and belongs to the question.
    asked, mark, rest = " ".join(whole.split()).rpartition("?")
    if not mark or re.search(r"\d", rest):
        asked, mark, rest = asked + mark + rest, "", ""
    context, stop, question = asked.rpartition(". ")
    return (context + stop).strip(), question + mark + rest


@lru_cache(maxsize=64)
def _graph(context: str, question: str) -> Problem | None:
    try:
        problem = parse(f"Context: {context}\nQuestion: {question}")
        problem.answer()
    except UsageError:
        return None
    return problem


MOST_VERSIONS = 200
"""An `id` with more different texts and conditions than this names no problem, and joins only equal texts."""
REUSED_IDS = (
    "In %s, different problems share an id such as %r (%d such ids). They count as separate problems. "
    "If they are twins, give each its own condition and the same answer."
)
_ALIKE = 0.6
_NUMBER = re.compile(r"\d++(?:[.,]\d++)*+")
_WORD = re.compile(r"[\u3040-\u9fff]|[^\W\d_\u3040-\u9fff]++")


class PosedProblem(NamedTuple):
    """This is a problem as some row poses it."""

    condition: str
    problem: Problem | WordProblem
    answer: Answer | None


def problems_among(versions: Sequence[PosedProblem]) -> list[int]:
    """Return, for each of the versions that share an `id`, the place of the first that is the same problem.

    The most alike are joined first. Under one condition, a problem has only rewordings of one text.
    """
    if len(versions) > MOST_VERSIONS:
        first: dict[object, int] = {}
        return [first.setdefault(version.problem, place) for place, version in enumerate(versions)]
    contents = [
        _GraphContent(problem) if isinstance(problem, Problem) else _TextContent(problem, answer)
        for _, problem, answer in versions
    ]

    def clash(a: int, b: int) -> bool:
        return versions[a].condition == versions[b].condition and not contents[a].rewords(contents[b])

    pairs = [(contents[a].likeness(contents[b]), a, b) for a, b in combinations(range(len(versions)), 2)]
    groups = [[place] for place in range(len(versions))]
    for likeness, a, b in sorted(pairs, key=lambda pair: -pair[0]):
        if likeness and groups[a] is not groups[b] and not any(starmap(clash, product(groups[a], groups[b]))):
            joined = groups[a] + groups[b]
            for place in joined:
                groups[place] = joined
    return [min(group) for group in groups]


class _GraphContent:
    """This compares problems that have a graph. A cue renames, adds or moves a few premises, and leaves the rest."""

    def __init__(self, problem: Problem) -> None:
        self._premises = set(problem.premises)
        self._links = Counter((premise.subject, premise.reference) for premise in problem.premises)
        self._amounts = Counter(pairwise(premise.amount for premise in problem.premises if premise.amount))

    def likeness(self, other: "_GraphContent | _TextContent") -> float:
        if not isinstance(other, _GraphContent):
            return 0
        shares = _overlap(self._links, other._links), _overlap(self._amounts, other._amounts)
        return sum(shares) if max(shares) >= _ALIKE else 0

    def rewords(self, other: "_GraphContent | _TextContent") -> bool:
        return isinstance(other, _GraphContent) and self._premises == other._premises


class _TextContent:
    """This compares word problems. A twin keeps most words or, if it is a translation, the numbers or the answer."""

    def __init__(self, problem: WordProblem, answer: Answer | None) -> None:
        self._text = f" {' '.join([*problem.sentences, problem.question]).lower()} "
        self._words = Counter(_WORD.findall(self._text))
        self._numbers = Counter(re.sub("[.,]", "", number) for number in _NUMBER.findall(self._text))
        self._answer = answer

    def likeness(self, other: "_GraphContent | _TextContent") -> float:
        if not isinstance(other, _TextContent):
            return 0
        words, numbers = _overlap(self._words, other._words), _overlap(self._numbers, other._numbers)
        same_answer = self._has_answer_of(other)
        if words >= _ALIKE or same_answer or (numbers and self._numbers == other._numbers):
            return words + numbers + same_answer
        return 0

    def rewords(self, other: "_GraphContent | _TextContent") -> bool:
        """Return whether the two differ only as one problem does in two prompts."""
        if not isinstance(other, _TextContent):
            return False
        if self._text in other._text or other._text in self._text:
            return self._answer == other._answer or None in (self._answer, other._answer)
        alike = _overlap(self._words, other._words) >= _ALIKE
        return alike and self._has_answer_of(other) and _overlap(self._numbers, other._numbers) == 1

    def _has_answer_of(self, other: "_TextContent") -> bool:
        return self._answer is not None and self._answer == other._answer


def _overlap(one: Counter[Any], other: Counter[Any]) -> float:
    """Return the share of the smaller that the larger has too."""
    return (one & other).total() / min(one.total(), other.total()) if one and other else 0
