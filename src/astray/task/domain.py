"""A domain has every word of a problem and of its solution. Graphs, twins and the analysis know none of them.

Its words are templates such as `{subject} has {amount} apples`, which are filled to write a problem and turned
into patterns to read one back. `domains/` has a file for each domain.
"""

import math
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from itertools import product
from string import Formatter
from typing import NamedTuple

from astray.errors import UsageError
from astray.task.draw import Draw
from astray.task.problem import Answer, Premise, Problem, Relation


class Phrases(NamedTuple):
    """These words stand around every problem. They are English unless the domain gives its own."""

    context: str = "Context:"
    question: str = "Question:"
    answer: str = "Answer:"
    first_step: str = "{given}\nWrite only the next step."
    """This asks for a step when none is forced.

    `{given}` shows the stated value as already written, since a model may take that value itself for "the first
    step".
    """
    next_step: str = "Write only the next step."
    ignore: str = "Some facts have nothing to do with the question. Ignore irrelevant facts."
    backward: str = "First search backward from the question, on one line."
    search: str = "Search:"
    search_link: str = " {subject} depends on {reference},"
    search_end: str = " and {subject} is given."
    search_first_step: str = "{given}\nSearch, and then write only the next step."
    search_next_step: str = "Search, and then write only the next step."
    direct: str = (
        "Do not solve it, and reply with only a name. Which of these is needed for the answer: {subjects}?"
    )
    """This is the direct question. `{subjects}` are those of the fork, in context order, joined by `direct_or`."""
    direct_or: str = " or "
    direct_reply: str = "The name that is needed is"
    """Where the start of a reply can be forced, this is forced after the direct question."""

    def asking(self, *, first: bool, searches: bool) -> str:
        if searches:
            return self.search_first_step if first else self.search_next_step
        return self.first_step if first else self.next_step

    def asks_for_a_step(self, user: str) -> bool:
        return user.endswith((self.first_step, self.next_step, self.search_first_step, self.search_next_step))

    def asks_directly(self, user: str) -> bool:
        return longest_words(self.direct) in user.rstrip().rpartition("\n")[2]


ENGLISH = Phrases()
DIRECT_PHRASES = ("direct", "direct_or", "direct_reply")


Templates = Mapping[Relation, str | Sequence[str]]

_CALCULATIONS = {"more": "{}+{}", "fewer": "{}-{}", "twice": "{}*2", "half": "{}/2", "link": ""}
_THROUGH_THE_SUBJECT = re.compile(r".*?\{subject\}(?: +[^ ]+|.)", re.DOTALL)
_USUAL_NAMES, _USUAL_RELATIVES = 48, 4


@dataclass(frozen=True, eq=False, kw_only=True)
class Domain:
    """A domain holds every word of its problems, as templates for `str.format`. docs/domains.md has an example.

    With the premises `given` and `link`, the answer is the route to the goal. With `value`, `more` and
    `fewer`, and perhaps `twice` and `half`, it is the goal's number. `step` may then hold `{start}`, and after the
    premise `{calculation}` and `{amount}`. `start`, `largest_step` and `ceiling` bound the numbers.

    `denials` has the shape of `premises`, and `stop` ends each premise. `phrases` replaces the headings and requests
    of `Phrases`; the domain then has the direct question only if they include `direct`. `arrange` puts shuffled
    premises in an order that the domain allows, and must ignore the goal.
    """

    instruction: str
    names: Sequence[str] = field(repr=False)
    """Earlier names are used first."""
    premises: Templates
    """Each relation has one wording or several, without the full stop."""
    question: str
    step: str
    """This is a line of a solution. All that comes before `{premise}` is forced at a fork."""
    conclusion: str
    denials: Templates = field(default_factory=dict)
    """Each wording of a relation has one denial. They make the cue `negative`."""
    aside: str = ""
    """This negated remark can end any premise and leaves it usable. It makes the cue `negation`."""
    relatives: Sequence[str] = ()
    """These are made from `{name}` and stand for someone else. They make the cues `overlap` and `placebo`."""
    stop: str = "."
    separator: str = " "
    phrases: Mapping[str, str] = field(default_factory=dict)
    """These replace fields of `Phrases`, for a domain in another language."""
    arrange: Callable[[Problem], Problem] | None = None
    """This function puts shuffled premises in an order that the domain allows."""
    start: tuple[int, int] = (60, 99)
    largest_step: int = 49
    ceiling: int = 999
    translated: bool = False
    """Whether reports should say that a model translated it."""
    name: str = ""
    """Problems have this as their `topic`. It is set when the domain is registered."""

    @cached_property
    def words(self) -> Phrases:
        return Phrases(**self.phrases)

    @property
    def has_direct_question(self) -> bool:
        """Whether it can word the direct question. A domain in another language must bring its own words."""
        return not self.phrases or "direct" in self.phrases

    @property
    def counts(self) -> bool:
        return "value" in self.premises

    def wordings(self, relation: Relation, *, negated: bool = False) -> Sequence[str]:
        listed = (self.denials if negated else self.premises).get(relation, ())
        return [listed] if isinstance(listed, str) else listed

    def draw_names(self, count: int, draw: Draw, *, distinct: bool) -> list[str]:
        if count > len(self.names):
            raise UsageError(
                f"A problem needs {count} names, but its domain has {len(self.names)}. "
                "Give the domain more, or use a smaller --max-distance."
            )
        return draw.sample(self.names[: max(_USUAL_NAMES, count)], count)

    def draw_given(self, draw: Draw) -> int:
        """Return the amount of the given premise, in a domain that does not count."""
        return 0

    def relatives_of(self, name: str, count: int, draw: Draw) -> list[str]:
        """Return names such as `Judy's son`. Over a run, each form takes each place equally often."""
        if count > len(self.relatives):
            raise UsageError(
                f"A cue needs {count} relatives, but its domain has {len(self.relatives)}. Give the domain more."
            )
        forms = self.relatives[:_USUAL_RELATIVES] if count <= _USUAL_RELATIVES else self.relatives
        return [form.format(name=name) for form in draw.rotated(forms)[:count]]

    def namesake(self, subject: str) -> str | None:
        """Return the name from which a relative's is made, or None if the subject is nobody's relative."""
        found = (pattern_of(form).fullmatch(subject) for form in self.relatives)
        return next((one["name"] for one in found if one), None)

    def arranged(self, problem: Problem) -> Problem:
        if self.arrange is None:
            return problem
        made = self.arrange(problem)
        same = isinstance(made, Problem) and made.goal == problem.goal
        if not same or Counter(made.premises) != Counter(problem.premises):
            raise UsageError(
                f"The arrange of {self.name} must give the problem with its premises in another order, "
                "as in problem._replace(premises=tuple(ordered))."
            )
        return made

    def example(self, problem: Problem, draw: Draw) -> Problem:
        """Return a generated problem as a worked example shows it."""
        return problem

    def template(self, premise: Premise) -> str:
        wordings = self.wordings(premise.relation, negated=premise.negated)
        if premise.has_aside:
            return wordings[~premise.wording] + self.aside
        return wordings[premise.wording]

    def sentence(self, premise: Premise) -> str:
        return _filled(self.template(premise), premise) + self.stop

    def asked(self, problem: Problem) -> str:
        return self.question.format(goal=problem.goal)

    def posed(self, sentences: Iterable[str], question: str, *, question_first: bool = False) -> str:
        context = self.separator.join([self.words.context, *filter(None, sentences)])
        asked = f"{self.words.question}{self.space}{question}"
        return f"{asked}\n{context}" if question_first else f"{context}\n{asked}"

    @cached_property
    def _step_parts(self) -> tuple[str, str, str]:
        """These are the step's opening clause, the space after it, and all that follows the premise."""
        before, _, after = self.step.partition("{premise}")
        return before.rstrip(" "), before[len(before.rstrip(" ")) :], after

    @property
    def space(self) -> str:
        """This stands between two clauses. In some scripts it is empty."""
        return self._step_parts[1]

    @property
    def step_opening(self) -> str:
        return self._step_parts[0]

    def opening(self, subject: str, value: int, problem: Problem) -> str:
        """Return the clause that starts a step from a known subject, such as `Peggy has 5 apples, and`."""
        return self.step_opening.format(reference=subject, start=value)

    def step_line(self, premise: Premise, known: dict[str, int], problem: Problem) -> str:
        """Write the step for a premise whose reference is known. The step of a denial has no result."""
        assert premise.reference is not None
        start, result = known[premise.reference], premise.resolve(known)
        line = self.opening(premise.reference, start, problem) + self.space
        if result is None:
            return line + self.sentence(premise)
        calculation = _CALCULATIONS[premise.relation].format(start, premise.amount)
        fields = {"subject": premise.subject, "reference": premise.reference, "start": start}
        ending = self._step_parts[2].format(**fields, calculation=calculation, amount=result)
        return line + _filled(self.template(premise), premise) + ending

    def answer(self, problem: Problem) -> Answer:
        if self.counts:
            return problem.answer()
        return ", ".join(problem.premises[step].subject for step in problem.solution())

    def final_line(self, problem: Problem) -> str:
        return self.conclusion.format(answer=self.answer(problem))

    def form(self, premise: Premise) -> str:
        """Return the template of how a premise starts in a step, through the word or mark after its subject.

        That word or mark is needed because `Judy` is a prefix of `Judy's mother`.
        """
        found = _THROUGH_THE_SUBJECT.match(self.template(premise) + self._step_parts[2])
        assert found
        return found[0]

    def forms(self, premises: Iterable[Premise]) -> tuple[str, ...]:
        """Return the forms in a context. Each premise is scored in all of them, so that its own gives nothing away."""
        kinds = {(one.relation, one.negated, one.wording, one.reference is not None): one for one in premises}
        own = {(self.form(premise), premise.reference is not None) for premise in kinds.values()}
        return tuple(sorted({form for form, links in own if links or form.startswith("{subject}")}))

    def candidate(self, premise: Premise, form: str) -> str:
        return self.space + _filled(form, premise)

    def read_premise(self, words: str) -> Premise:
        """Return the premise that a sentence states. The sentence comes without its full stop."""
        words, aside = " ".join(words.split()), re.sub(" +", " ", self.aside)
        if aside and words.endswith(aside):
            plain = self.read_premise(words.removesuffix(aside))
            return plain._replace(wording=~plain.wording)
        for relation, negated, wording, template in self._wordiest_first:
            if match := self._pattern(template).fullmatch(words):
                found = match.groupdict()
                amount, reference = int(found.get("amount", 0)), found.get("reference")
                return Premise(found["subject"], relation, amount, reference, negated, wording)
        raise UsageError(f"The premise {words!r} is not in a known form for {self.name}.")

    def templates(self) -> Iterator[tuple[Relation, bool, int, str]]:
        """Yield each wording, after its relation, whether it denies, and its number."""
        for relation in self.premises:
            denials = self.wordings(relation, negated=True)
            for wording, template in enumerate(self.wordings(relation)):
                yield relation, False, wording, template
                if wording < len(denials):
                    yield relation, True, wording, denials[wording]

    @cached_property
    def _wordiest_first(self) -> list[tuple[Relation, bool, int, str]]:
        """Longer wordings are tried first, or `Opal never writes to Yuri` would be about someone called Opal never."""
        return sorted(self.templates(), key=lambda one: -len(one[-1]))

    def _pattern(self, template: str) -> re.Pattern[str]:
        return pattern_of(template)

    def read(self, text: str) -> Problem | None:
        """Return the last problem in a prompt, or None if the prompt has no question of this domain."""
        if longest_words(self.question) not in text:
            return None
        questions = list(pattern_of(self.question).finditer(text))
        if not questions:
            return None
        words, (start, end) = self.words, questions[-1].span()
        before = text[:start].rpartition(words.answer)[2].rstrip().removesuffix(words.question)
        after = text[end:].partition(words.answer)[0]
        if words.context in before or words.context not in after:
            context = before.rpartition(words.context if words.context in before else "\n\n")[2]
        else:
            context = after.partition(words.context)[2]
        said = [one for one in context.split(self.stop or self.separator) if one.strip()]
        return self._problem(tuple(map(self.read_premise, said)), questions[-1])

    def _problem(self, premises: tuple[Premise, ...], question: re.Match[str]) -> Problem:
        return Problem(premises, question["goal"], self.name)


def _filled(template: str, premise: Premise) -> str:
    """Fill a template. A given premise is scored in the forms of the others, so its subject stands in as reference."""
    subject = premise.subject
    return template.format(subject=subject, amount=premise.amount, reference=premise.reference or subject)


def made_up(*rows: str) -> tuple[str, ...]:
    """Return every name that joins one syllable of each row, ordered so that neighbours differ in all syllables."""
    syllables = [row.split() for row in rows]
    names = list(map("".join, product(*syllables)))
    stride = sum(math.prod(map(len, syllables[row + 1 :])) for row in range(len(rows)))
    while math.gcd(stride, len(names)) > 1:
        stride += 1
    return tuple([names[place * stride % len(names)] for place in range(len(names))])


def relatives(start: str, endings: str) -> list[str]:
    return [start + ending for ending in endings.split()]


NAME = r"[^\W\d][\w' -]{0,59}?"
_NUMBER = r"-?\d{1,18}"
_FIELDS = dict.fromkeys(("subject", "reference", "goal", "rival", "name"), NAME) | {
    "amount": _NUMBER,
    "start": _NUMBER,
}


def fields_of(template: str) -> list[str]:
    """Return the names of a template's fields, sorted."""
    return sorted(name for _, name, _, _ in Formatter().parse(template) if name is not None)


@lru_cache(maxsize=1024)
def pattern_of(template: str, flags: int = 0) -> re.Pattern[str]:
    """Return a pattern that reads a template back, with a named group for each field. A repeated field must agree."""
    source, seen = "", set()
    for words, name, _, _ in Formatter().parse(template):
        source += " +".join(map(re.escape, re.split(" +", words)))
        if name is not None:
            source += f"(?P={name})" if name in seen else f"(?P<{name}>{_FIELDS.get(name, '.+?')})"
            seen.add(name)
    return re.compile(source, flags)


@lru_cache(maxsize=256)
def longest_words(template: str) -> str:
    """Return a template's longest fixed text. It is quick to seek, and a text without it cannot hold the template."""
    return max((words for words, *_ in Formatter().parse(template)), key=len, default="").strip()
