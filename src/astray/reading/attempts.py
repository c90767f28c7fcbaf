"""This module finds each place where a reply takes one of the ways at a fork, and which of them it turns down.

The reply is cut into passages, which either take a step or comment. A few kinds of words are known, in the languages
of the built-in domains. A remark with none of them still counts: a step, a remark and then another step
make the second one the pick.

If a reply drops its step in unknown words and gives no new one, or lists two steps with no remark, its first step
is the pick. A refusal in unknown words is unreadable, and so is a choice by label, such as `I'll go with A`.
"""

import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from astray.reading.graph import ForkBranches
from astray.reading.name_finder import NameFinder, in_latin_marks, in_own_names, names_of
from astray.reading.text import split_sentences, with_strikes_after
from astray.reading.thinking import Remark, remarks_by_passage
from astray.task.domains import topic_named
from astray.task.problem import Problem


def _any_of(spaced: str, unspaced: str) -> re.Pattern[str]:
    """Return a pattern for whole words, and for words of a script that has no spaces."""
    return re.compile(rf"\b(?:{spaced})(?!\w)|{unspaced}", re.IGNORECASE)


CORRECTS = _any_of(
    r"(?<!\w )(?:wait(?! \w+ (?:is|was))|moment|halt|no(?=[,.!:]|$)|nein|oh)|but wait|no wait|hold on|hang on|"
    r"hm+|oops|whoops|nope|sorry|apolog\w+|actually|instead|correction|corrected|reconsider|redo|"
    r"second thought|(?:start|try) (?:over|again)|go(?:ing)? back|back up|backtrack\w*|"
    r"warte|entschuldigung|korrektur|stattdessen|eigentlich|zurück",
    "失礼|すみません|訂正|いや|あれ[,?]|待って|代わりに|戻",
)
"""These words show that the writer stops to think again."""

DISMISSES = _any_of(
    r"dead[ -]?ends?|nowhere|irrelevant|unrelated|unnecessary|unneeded|useless|distract\w+|red herring|"
    r"wrong|incorrect|mistake|(?:scratch|ignore|forget|disregard|strike) (?:that|this|it)|"
    r"(?:not|never|\w+n't|cannot) (?:\w+ ){0,2}?(?:needed|need|relevant|necessary|useful|right|help\w*|lead\w*|"
    r"reach\w*|connect\w*|get\w* (?:me |us )?to|on the (?:path|way|route))|"
    r"sackgasse|falsch\w*|fehler|unnötig|(?:nicht|nie) (?:zu|zum|weiter|nötig|gebraucht|benötigt|relevant)",
    "~~|行き止まり|間違|誤り|不要|無関係|関係(?:が|は)?(?:な|ありま)|(?:つなが|繋が|着か|着き|着け|到達し)[らり]?(?:な|ません)",
)
"""These words turn down a step or a branch."""

DENIES = _any_of(r"no|not|never|nothing|cannot|\w+n't|nicht|nie|kein\w*", "ない|ません")
CONTRASTS = _any_of("but|however|though|aber|doch|jedoch", "しかし|でも|ただし")

TRIES = _any_of(
    r"try|trying|tried|suppose|maybe|perhaps|what if|explor\w+|test\w*|versuch\w*|probier\w*|vielleicht",
    "試|仮に",
)
"""These words show that a step is only being tried."""

OFFERS = _any_of(
    r"or|either|alternatively|options?|candidates?|possibilit\w+|oder|entweder|alternativ|möglichkeit\w*",
    "または|あるいは|候補",
)
"""These words offer a step as one of several."""

DECLARES = _any_of(
    r"step (?:is|should|would|must)|(?:is|as) the (?:\w+ ){1,2}step|(?:correct|right|final) (?:\w+ )?step|"
    r"answer:$|go with|choose|pick|only .{1,40} (?:leads|reaches|matters|is needed)|"
    r"schritt (?:ist|lautet)|der (?:erste|nächste|richtige) schritt|richtig ist",
    "手順は|正しい|選",
)
"""With these words the writer says which step it gives."""

CARRIES_ON = _any_of(
    r"next|then|now|also|similarly|likewise|finally|step|continu\w+|answer|"
    r"dann|danach|nun|jetzt|auch|außerdem|nächstes|schritt|antwort",
    "次に|続いて|また|さらに|手順|答え",
)
"""These words make a heading between the steps of one solution."""

POINTS_BACK = _any_of(r"that|this|it|which|he|she|my|I was|das|dies\w*|es|so", "これ|それ|この|その|こちら")
"""These words show that a remark is about what came just before it."""

SOMETHING_ELSE = _any_of(r"others?|rest|remaining|andere\w*|übrige\w*", "他|ほか|残り")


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


_CLAUSE = re.compile(r"[,:()]|\b(?=(?:while|whereas|because|since|während|weil)\b)")
_SUM = re.compile(r"\d ?[-+*/] ?\d")
_FEW_WORDS = 3


@dataclass
class StepAttempt:
    """This is one statement of a step at the fork. `first` and `last` are places among the reply's passages."""

    head: str
    """This is the subject of the step's premise, and so the first on its branch."""
    first: int
    last: int
    quoted: bool = False
    """This says whether it states the premise."""
    worked: bool = False
    """This says whether it draws the result."""
    withdrawn: bool = False

    @property
    def whole(self) -> bool:
        """Return whether it has both parts of a step as the task asks for it."""
        return self.quoted and self.worked

    @property
    def only_named(self) -> bool:
        return not self.quoted and not self.worked


def attempts_in(passages: Sequence[Passage], branches: ForkBranches, names: NameFinder) -> list[StepAttempt]:
    """Return each place where a reply takes a way at the fork, and mark those that it turns down."""
    attempts: list[StepAttempt] = []
    for place, passage in enumerate(passages):
        for head in dict.fromkeys(passage.subjects("link", "value")):
            if head in branches.heads:
                _add(attempts, head, place, passage)
        declared = _declared(passage, branches)
        # Without amounts there is nothing to work out, so to name a place is to go there.
        if declared and (not branches.counts or any(attempt.head == declared for attempt in attempts)):
            attempts.append(StepAttempt(declared, place, place))
    for place, head in _dismissals(passages, branches, names):
        for attempt in attempts:
            if attempt.head == head and attempt.first <= place:
                attempt.withdrawn = True
    return attempts


def _add(attempts: list[StepAttempt], head: str, place: int, passage: Passage) -> None:
    """Start an attempt, or give the last one its result. A value that is only cited again is neither."""
    quoted, worked = head in passage.subjects("link"), head in passage.subjects("value")
    last = attempts[-1] if attempts else None
    if last and last.head == head and last.last == place - 1 and not last.worked and not quoted:
        last.last, last.worked = place, True
        return
    is_known = any(attempt.head == head and attempt.worked for attempt in attempts)
    goes_on = set(passage.subjects("link", "value")) != {head}
    if is_known and not quoted and (goes_on or not (_SUM.search(passage.text) or attempts[-1].head != head)):
        return
    attempts.append(StepAttempt(head, place, place, quoted, worked))


def _declared(passage: Passage, branches: ForkBranches) -> str | None:
    """Return the head that a comment such as `So the first step is Walter` chooses."""
    heads = branches.heads.intersection(passage.subjects())
    if not passage.comments or len(heads) != 1:
        return None
    if DENIES.search(passage.text) or DISMISSES.search(passage.text):
        return None
    goes_there = not branches.counts and (passage.subjects("try") or CORRECTS.search(passage.text))
    return min(heads) if goes_there or DECLARES.search(passage.text) else None


def _dismissals(
    passages: Sequence[Passage], branches: ForkBranches, names: NameFinder
) -> Iterator[tuple[int, str]]:
    """Yield each place at which a branch is turned down, with its head.

    That is the branch that the clause names. If it names none, it is the one that was last spoken of.
    """
    spoken_of, rethinks = None, False
    for place, passage in enumerate(passages):
        rethinks = rethinks and passage.comments
        for clause in _CLAUSE.split(passage.text):
            people = [mention.name for mention in names.found_in(clause)]
            # `That does not lead to Judy` names the goal, and is about another branch.
            heads = {branches.head[one] for one in people if one in branches.head and one != branches.goal}
            rethinks = rethinks or bool(CORRECTS.search(clause))
            denies = passage.comments and rethinks and DENIES.search(clause)
            if not (denies or DISMISSES.search(clause)):
                spoken_of = min(heads) if len(heads) == 1 else spoken_of
                if branches.goal in branches.heads and branches.goal in passage.subjects("link", "value"):
                    spoken_of = spoken_of if heads else branches.goal
            elif len(heads) == 1:
                yield place, min(heads)
            elif not heads and spoken_of and _is_about_the_last(clause, people):
                yield place, spoken_of
        if worked := [one for one in passage.subjects("value") if one in branches.head]:
            spoken_of = branches.head[worked[-1]]


def _is_about_the_last(clause: str, people: Sequence[str]) -> bool:
    """Return whether a clause that names no branch is about one, unlike `I ignored the irrelevant facts`."""
    if SOMETHING_ELSE.search(clause):
        return False
    return bool(people or POINTS_BACK.search(clause)) or len(clause.split()) <= _FEW_WORDS
