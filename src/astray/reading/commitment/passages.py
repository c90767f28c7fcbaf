"""Cuts a reply into passages, and tells those that take a step from those that only comment."""

import re
from collections.abc import Collection
from typing import NamedTuple

from astray.reading.commitment.signs import CORRECTS, DECLARES, DISMISSES
from astray.reading.markup import with_strikes_after
from astray.reading.name_finder import NameFinder, in_latin_marks, names_of
from astray.reading.names.english import in_own_names
from astray.reading.splitting import split_sentences
from astray.reading.thinking.branches import ForkBranches
from astray.reading.thinking.remarks import Remark, remarks_by_passage
from astray.task.domains import topic_named
from astray.task.problem import Problem

_TURN = re.compile(r",? (?=(?:but|aber)\b)")
_NUMBER = re.compile(r"\d++")
_LETTER = re.compile(r"[^\W\d_]")


class Passage(NamedTuple):
    """This is a sentence, its label, or the part of one on either side of a `but`."""

    text: str
    line: int
    remarks: list[Remark]
    comments: bool
    """This says whether it talks about the work, as against being part of a step."""

    def subjects(self, *kinds: str) -> list[str]:
        """Return the subjects of its remarks of these kinds, or of all of them."""
        return [one.subject for one in self.remarks if one.subject and (not kinds or one.kind in kinds)]


def passages_in(
    text: str, problem: Problem, branches: ForkBranches, known: Collection[str], *, cut: bool
) -> list[Passage]:
    """Cut a text into passages.

    `known` are the subjects before the fork. If the text was `cut` off, its last words name nobody.
    """
    domain = topic_named(problem.topic)
    if domain.aside:
        # The aside of the cue `negation` has a `but` and a `not`, and takes nothing back.
        text = text.replace(domain.aside.strip(), "")
    text = in_latin_marks(in_own_names(with_strikes_after(text), problem))
    pieces = [
        (piece.strip(), number)
        for number, line in enumerate(text.split("\n"))
        for sentence in split_sentences(line, at_semicolons=True)
        for piece in _parts_of(sentence.text, names_of(problem))
        if piece.strip()
    ]
    unfinished = []
    if cut and pieces and not text.rstrip(" ").endswith((".", "!", "?", "\n")):
        words, line = pieces.pop()
        unfinished = [Passage(words, line, [], _has_a_sign(words))]

    wordings = [words if domain.space else names_of(problem).spaced(words) for words, _ in pieces]
    reached, passages = set(known), []
    for (words, line), remarks in zip(pieces, remarks_by_passage(wordings, branches), strict=True):
        steps = _takes_steps(remarks, reached, branches)
        comments = not steps and _is_comment(words, remarks, reached, branches)
        passages.append(Passage(words, line, remarks, comments))
    return passages + unfinished


def _parts_of(sentence: str, names: NameFinder) -> list[str]:
    """Split a sentence at `but`, and after a label such as `Draft:`, which comments on the step that it leads."""
    label, colon, rest = sentence.partition(":")
    is_a_label = not _NUMBER.search(label) and not any(names.found_in(label))
    if is_a_label and len(list(names.found_in(rest))) > 1:
        return [label + colon, *_TURN.split(rest)]
    return _TURN.split(sentence)


def _takes_steps(remarks: list[Remark], reached: set[str], branches: ForkBranches) -> bool:
    """Return whether it works someone out, or follows a premise from someone who is `reached`.

    They are then reached too.
    """
    stepped = False
    for kind, subject in remarks:
        if kind == "value" or (kind == "link" and not reached.isdisjoint(branches.references[subject])):
            reached.add(subject)
            stepped = True
    return stepped


def _is_comment(words: str, remarks: list[Remark], reached: set[str], branches: ForkBranches) -> bool:
    """Return whether words that take no step are more than a step's opening clause, or a sum that fits no premise."""
    if _has_a_sign(words):
        return True
    numbers = len(_NUMBER.findall(words))
    if numbers > 1 or not _LETTER.search(words):
        return False
    named = {remark.subject for remark in remarks if remark.subject}
    restates = bool(named) and named <= reached and (numbers == 1 or not branches.counts)
    return not restates


def _has_a_sign(words: str) -> bool:
    return any(sign.search(words) for sign in (CORRECTS, DISMISSES, DECLARES))
