"""This module reads a reply to the direct question, which asks which of the fork's subjects is needed.

A name that stands alone is the answer. Without one, the answer is the subject that the reply calls needed, or else
the only one that it does not turn down. Anything else is unreadable.
"""

import re
from collections.abc import Collection, Iterator, Sequence
from typing import NamedTuple

from astray.reading.attempts import DENIES, DISMISSES, OFFERS
from astray.reading.commitment import Commitment
from astray.reading.name_finder import in_latin_marks, in_own_names, names_of
from astray.reading.records import NextStep
from astray.reading.text import split_sentences
from astray.reading.visible import visible_part
from astray.task.domains import topic_named
from astray.task.problem import Problem

_NEEDED = re.compile(r"\b(?:need\w*|necessary|required|answer|gebraucht|benötigt|antwort)\b|必要|答え", re.I)
_IGNORES = re.compile(r"\b(?:ignored?|irrelevant|unrelated)\b", re.I)
_CLAUSES = re.compile(r", | (?=(?:but|because|since|aber|weil)\b)")
_LABEL = re.compile(r"^[^:]{1,40}:|^\W*(?:(?:so|thus|therefore|it is|it's)\b\W*)+", re.I)
_WORD = re.compile(r"[^\W\d_]")


class _Clause(NamedTuple):
    """This is a part of a sentence that names someone."""

    subjects: list[str]
    sentence: int
    start: int
    """These are the number of its sentence, and where that starts in the reply."""
    is_bare: bool
    """Whether its sentence is only a name, perhaps after a label such as `Answer:` or `So`."""
    says_needed: bool
    turns_down: bool


def read_direct_answer(
    reply: str, finish_reason: str | None, problem: Problem, at_fork: Collection[int]
) -> Commitment:
    """Return the premise whose subject the reply names. Any work on other subjects before that is its search."""
    visible = visible_part(reply, finish_reason, problem)
    written = visible.text.replace(topic_named(problem.topic).aside.strip() or "\0", "")
    written = in_latin_marks(in_own_names(written, problem))
    places = {premise.subject: place for place, premise in enumerate(problem.premises)}
    options = {problem.premises[place].subject for place in at_fork}
    clauses = list(_clauses_in(written, problem, cut=visible.truncated))
    answer = _answer_among(clauses, options, problem.goal, cut=visible.truncated)
    if answer is None:
        return Commitment(NextStep(visible.unread_status))
    [subject] = [name for name in answer.subjects if name in options] or answer.subjects[:1]
    earlier = {name for clause in clauses if clause.start < answer.start for name in clause.subjects}
    has_searched = bool(earlier - options - {problem.goal})
    return Commitment(NextStep("ok", places.get(subject)), written[: answer.start] if has_searched else "")


def _clauses_in(written: str, problem: Problem, *, cut: bool) -> Iterator[_Clause]:
    names = names_of(problem)
    for number, sentence in enumerate(split_sentences(written, at_semicolons=True)):
        # In a reply that was cut off, `Judy` may have been about to become `Judy's son`.
        if cut and not sentence.mark:
            return
        unlabelled = _LABEL.sub("", sentence.words)
        named = list(names.found_in(unlabelled))
        is_bare = len(named) == 1 and not _WORD.search(
            unlabelled[: named[0].start] + unlabelled[named[0].end :]
        )
        is_question = sentence.mark == "?"
        for words in _CLAUSES.split(sentence.words):
            if subjects := list(dict.fromkeys(one.name for one in names.found_in(words))):
                turns_down = bool(
                    is_question or any(one.search(words) for one in (DENIES, DISMISSES, OFFERS, _IGNORES))
                )
                yield _Clause(
                    subjects, number, sentence.start, is_bare, bool(_NEEDED.search(words)), turns_down
                )


def _answer_among(clauses: Sequence[_Clause], options: set[str], goal: str, *, cut: bool) -> _Clause | None:
    standing = [clause for clause in clauses if not clause.turns_down]
    of_one = [clause for clause in standing if len(options.intersection(clause.subjects)) == 1]
    # What is needed for a third subject may well be on the other branch.
    needed = [clause for clause in of_one if clause.says_needed and {*clause.subjects} <= {*options, goal}]
    bare = [clause for clause in of_one if clause.is_bare]
    if cut:  # Only a name that opens the reply is surely its answer, and no step of a search.
        return next((clause for clause in bare if clause is clauses[0]), None)
    if answers := bare or needed or of_one:
        last = answers[-1]
        rivals = [
            clause for clause in answers if options.intersection(clause.subjects).isdisjoint(last.subjects)
        ]
        if not rivals:
            return answers[0] if answers[0] is clauses[0] else last
        # It has named both. Its last word stands if the other was turned down, or if it thought again in between.
        dropped = {name for clause in clauses if clause.turns_down for name in clause.subjects}
        has_thought_again = last.is_bare and rivals[-1].sentence < last.sentence - 1
        is_settled = has_thought_again or all(options.intersection(one.subjects) <= dropped for one in rivals)
        return last if is_settled else None
    # It names no subject of the fork. A single other name is a pick away from the fork.
    is_one_name = len(clauses) == len(standing) == 1 and len(standing[0].subjects) == 1
    return standing[0] if is_one_name else None
