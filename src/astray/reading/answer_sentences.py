"""This module weighs the numbers of one sentence, to find the one that the sentence puts forward."""

import re
from collections.abc import Collection, Sequence
from functools import cached_property
from itertools import accumulate
from math import isclose

from astray.reading.quantities import SCALES, SMALL_WORDS, Quantity, Question, follows, quantities
from astray.reading.text import as_number, exact_value

_CLAUSE = re.compile(r"[,;] |[()]|(?= (?:and|but|while|whereas|so|because|since|after|when|if) )")
_SUBORDINATE = re.compile(
    r"\W*+(?:(?:so|thus|therefore|hence|then|and|but) )?(?:with|after|since|because|if|when|given|out of|of|for|at|"
    r"from|in|over|as|although|assuming|including|compared|not|rather than|instead of|up from|down from)\b",
    re.IGNORECASE,
)
_CIRCUMSTANCE = re.compile(
    r"(?<!total )(?<!sum )\b(?:for|of|on|after|before|in|over|per|at|from|across|during|among|between|than|by|"
    r"within|every|each|into|(?<!left )(?<!up )with|to (?!be|pay|have)[a-z]{2,12})(?: an?)? $",
    re.IGNORECASE,
)
_CONTRASTED = re.compile(r"\b(?:not|than(?: \w++'s)?|compared (?:to|with)|vs\.?|versus|instead of) $")
_AMOUNT_OF = re.compile(r"\ban? (?:[a-z]++ ){1,2}of $", re.IGNORECASE)
_KNOWN = re.compile(
    r"\b(?:(?:the|his|her|their|its|all|these|those|each of)(?: (?:next|first|last|past|other|original|initial))?|"
    r"day|week|year|month|round|part|option|method) $",
    re.IGNORECASE,
)
_OUTCOME = re.compile(
    r"\b(?:(?:round(?:s|ed|ing)?|totall?ing|total of|comes to|leav(?:es|ing)|giv(?:es|ing)|"
    r"mak(?:ing)|(?:we|to) get|(?:which|that) makes)\b[a-z ,]{0,20})$",
    re.IGNORECASE,
)
_CONCLUDED = re.compile(r"(?<=[\w,;)] )(?:so|therefore|thus|hence|meaning)\b[^\d]{0,60}+$")
_EXPLAINS = re.compile(r"\d.{0,200}?(?:\b(?:because|since|out of|which is|i\.e)\b|, (?:with|or) |: )")
_COUNTS_THINGS = re.compile(r" [a-z]{2,20}s\b")
_RENAMED = re.compile(r"(?:\b(?:or|i\.e\.,?|(?:which|that) is)|≈)(?: (?:about|approximately|roughly))? ?$")
_IN_ALL = re.compile(r"(?: [a-z]{1,20})? (?:in all|in total|total|altogether)\b")
_TOTAL = re.compile(r"\b(?:in all|total|altogether)")
_ASIDE = re.compile(r"-[a-z]| steps?\b")
_COMPARES = re.compile(r" (?:\w{1,20} )?(?:more|fewer|less) (?:\w{1,20} )?than\b")
_LEFT_SIDE = re.compile(r"(?:%? ?[a-z]{0,12} ?[=≈]|(?:%|(?<=/\d)) of \d)")
_EITHER = re.compile(r"(?P<unit> ?[a-z%]{1,20})?,? (?:or(?: (?:maybe|possibly|perhaps))?|to) ")
_BETWEEN = re.compile("between $")
_MOST_CANDIDATES = 40
_FAVOUR = 4
_CLEAR_LEAD = 1
"""A number's weight must beat that of every other value by this much, or the sentence is in doubt."""


class AnswerSentence:
    """This is one sentence, with what the reply had worked out before it.

    If it `declares`, it opens with the answer.
    """

    def __init__(
        self,
        text: str,
        span: tuple[int, int],
        bold: Collection[int],
        question: Question,
        before: "AnswerSentence | None",
        *,
        declares: bool = False,
    ) -> None:
        self.text, self.question, self._bold = text, question, bold
        self.start, self.end = span
        self.words = text[self.start : self.end]
        found = enumerate(quantities(text, *span))
        self.quantities = [one for place, one in found if (declares and not place) or self._counts(one)]
        self.candidates = [one for one in self.quantities if not one.operand]
        results = [one.value for one in self.quantities if one.result]
        carried = before.computed if before else None
        self.computed: float | None = results[-1] if results else carried
        """This is the result of the last calculation, up to this sentence's end."""
        self.inputs = {value for one in self.quantities for value in one.inputs}
        """These are the values that its calculations use."""
        self.earlier_values: set[float | None] = (
            before.earlier_values | {one.value for one in before.quantities} if before else set()
        )
        self.spent: set[float | None] = self.inputs | before.spent if before else self.inputs
        """These are the values that any calculation has used, up to this sentence's end."""
        self._sources: dict[Quantity, set[float]] = {}

    def _counts(self, one: Quantity) -> bool:
        """Return whether it may be an answer. Most ordinals and numbers in words are not, as in `one of the two`."""
        question = self.question
        if not (one.spelled or one.ordinal) or one.result or (one.start, one.end) == (self.start, self.end):
            return True
        if one.ordinal:
            return question.has_unit(one) and one.value not in question.given
        if one.value in question.given or follows(self.text, _KNOWN, one.start):
            return False
        if one.value == 1:
            return question.has_unit(one) and not re.search(r"\d", self.words)
        return question.has_unit(one) or (one.value or 0) > 12 or one.end == self.end

    @cached_property
    def best(self) -> Quantity | None:
        return self.choose(None)

    @property
    def value(self) -> float | None:
        return self.value_of(self.best) if self.best else None

    def choose(self, favoured: Quantity | None) -> Quantity | None:
        """Return the number with the most evidence for it, or None if another value has about as much."""
        candidates = self.candidates
        if len(candidates) < 2:
            return candidates[0] if candidates else None
        latest = candidates[-_MOST_CANDIDATES:]
        candidates = [one for one in latest if one == favoured or not self._is_superseded(one)]
        weights = {one: self._weight(one) for one in candidates}
        if favoured in weights:
            weights[favoured] += _FAVOUR
        best = max(weights, key=weights.__getitem__)
        rivals = [one for one in candidates if self.value_of(one) != self.value_of(best)]
        if any(weights[one] > weights[best] - _CLEAR_LEAD or self.are_options(one, best) for one in rivals):
            return None
        return best

    def are_options(self, one: Quantity, other: Quantity) -> bool:
        """Return whether two numbers are offered side by side, as in `44 or 54` and `between 50 and 60`."""
        left, right = sorted((one, other), key=lambda quantity: quantity.start)
        if follows(self.text, _BETWEEN, left.start):
            return self.text[left.end : right.start] == " and "
        between = _EITHER.fullmatch(self.text, left.end, right.start)
        if not between or "fraction" in left.units + right.units or left.value == right.value:
            return False
        if between[0].endswith("to ") and (between["unit"] or follows(self.text, _CIRCUMSTANCE, left.start)):
            return False
        if "percent" in right.units or self.question.is_price(left) != self.question.is_price(right):
            return left.units == right.units
        return left.units[:1] == right.units[:1] or not (left.units or self.question.is_price(left))

    def value_of(self, quantity: Quantity) -> float | None:
        """Return the value, in the unit that is asked for if the reply names two."""
        question = self.question
        if quantity.converted:
            fitting = [value for unit, value in quantity.converted if unit in question.units]
            return next(
                iter(fitting or [one for _, one in quantity.converted if one in self.earlier_values]), None
            )
        scale = quantity.units[0] if quantity.units else ""
        if scale in SCALES and quantity.value is not None and (value := exact_value(f"{quantity.value:f}")):
            scaled = as_number(value * SCALES[scale])
            # A problem that counts in millions expects its answer in them.
            if question.text and f"in {scale}" not in question.text:
                return (
                    scaled if scale not in question.text or scaled in self.earlier_values else quantity.value
                )
        return quantity.value

    def is_bold(self, quantity: Quantity) -> bool:
        return quantity.end in self._bold

    def is_given(self, quantity: Quantity) -> bool:
        """Return whether it only repeats a number of the problem."""
        return quantity.value in self.question.given and quantity.value != self.computed

    def is_incidental(self, quantity: Quantity) -> bool:
        """Return whether it refers back, as `the 3 hats` does, or describes, as `a 5-day week` does."""
        known = not quantity.ordinal and follows(self.text, _KNOWN, quantity.start)
        return known or bool(_ASIDE.match(self.text, quantity.end))

    def is_circumstance(self, quantity: Quantity) -> bool:
        """Return whether a preposition leads it, as in `after 3 days`."""
        return follows(self.text, _CIRCUMSTANCE, quantity.start) and not follows(
            self.text, _AMOUNT_OF, quantity.start
        )

    def mirrors_question(self, quantity: Quantity) -> bool:
        """Return whether it is worded as the question is: `in 20 years` for `In how many years`."""
        word = self.question.preposition
        before = self.text[self.start : quantity.start].lower().split()[-1:]
        return before == [word] and self.question.has_unit(quantity)

    def is_outcome(self, quantity: Quantity) -> bool:
        """Return whether it is drawn from what the sentence said before, as in `3.25, so we need 4`."""
        concluded = _CONCLUDED.search(self.text, self.start, quantity.start)
        return not quantity.operand and (bool(concluded) or follows(self.text, _OUTCOME, quantity.start))

    def sources(self, quantity: Quantity) -> set[float]:
        """Return the earlier values from which a number is worked out, by a calculation that need not be written.

        One of them must be the reply's own. A number that was known before needs a new way to reach it, since
        `54 are left and 30 were sold` only turns `84 - 30 = 54` around.
        """
        if quantity not in self._sources:
            self._sources[quantity] = self._find_sources(quantity)
        return self._sources[quantity]

    def _find_sources(self, quantity: Quantity) -> set[float]:
        value, given = quantity.value, self.question.given
        if not value or self.is_incidental(quantity):
            return set()
        earlier = [one.value for one in self.candidates if one.start < quantity.start and one.value]
        written = {one.value for one in self.quantities if one.start < quantity.start}
        known = self.earlier_values | given | written
        own = {
            one for one in self.earlier_values | written if one and (one not in given or one == self.computed)
        }
        if value in known:
            own -= self.spent
            if value in self.spent:
                known -= self.spent
        found = set(summed(earlier[-_MOST_CANDIDATES:], value))
        for start in own - {value}:
            if others := partners(start, value, known - ({start} - given)):
                found |= {start, *others}
        return found

    def _is_superseded(self, one: Quantity) -> bool:
        """Return whether the sentence goes on to work out another value from it, and puts that one forward."""
        question = self.question
        if self.is_bold(one) or self.mirrors_question(one):
            return False
        for later in self.candidates[-_MOST_CANDIDATES:]:
            if later.start <= one.start or later.value == one.value or self._is_aside(later):
                continue
            if self._follows_the_answer(later):
                continue
            measures_else = question.has_other_unit(later) or (later.units and not question.has_unit(later))
            if question.has_unit(one) and measures_else:
                continue
            concluded = self.is_outcome(later)
            known = later.value in self.earlier_values or self.is_given(later)
            if one.value in self.sources(later):
                if concluded or (not known and self._fit(later) >= self._fit(one)):
                    return True
            elif concluded and not known:
                return True
        return False

    def _follows_the_answer(self, one: Quantity) -> bool:
        """Return whether an earlier clause answers in the question's words, and this number's clause does not.

        So it is with 8 in `He eats 12, leaving 8`, but not with a total that the earlier value is a part of.
        """
        question, (opening, ending) = self.question, self._clause(one)
        only_calculates = one.result and SMALL_WORDS.issuperset(re.findall("[a-z]{2,}", opening))
        if only_calculates or question.is_answered_by(opening + ending):
            return False
        return any(
            earlier.start < one.start
            and question.is_answered_by("".join(self._clause(earlier)))
            and not (
                self.is_given(earlier) or question.has_other_unit(earlier) or self.is_incidental(earlier)
            )
            and earlier.value not in self.inputs
            and not self._adds_up(earlier, one)
            for earlier in self.candidates[-_MOST_CANDIDATES:]
        )

    def _adds_up(self, part: Quantity, total: Quantity) -> bool:
        """Return whether the sentence draws from one number a larger one that it calls a total, or merely rounds it."""
        if part.value is None or total.value is None or not self.is_outcome(total):
            return False
        calls_it_a_total = bool(_TOTAL.search("".join(self._clause(total))))
        rounds = part.value % 1 != 0 and abs(total.value - part.value) < 1
        return rounds or (total.value > part.value and calls_it_a_total)

    def _is_aside(self, one: Quantity) -> bool:
        """Return whether it stands in brackets, or in a clause that explains or renames."""
        before = self.text[self.start : one.start]
        if before.count("(") > before.count(")") or follows(self.text, _CONTRASTED, one.start):
            return True
        return not self.is_outcome(one) and bool(_EXPLAINS.search(before))

    def _clause(self, one: Quantity) -> tuple[str, str]:
        """Return the words of its clause before it and after it."""
        before, after = self.text[self.start : one.start], self.text[one.end : self.end]
        return _CLAUSE.split(before)[-1], _CLAUSE.split(after, maxsplit=1)[0]

    def _fit(self, one: Quantity) -> float:
        return self.question.shared_words("".join(self._clause(one)))

    def _weight(self, one: Quantity) -> float:
        """Return the evidence that a number is what the sentence asserts."""
        text, question, value = self.text, self.question, self.value_of(one)
        before, after = text[self.start : one.start], text[one.end : self.end]
        opening, ending = self._clause(one)
        clause = opening + ending
        later = [other for other in self.quantities if other.start > one.start]
        computed = value is not None and value == self.computed
        heads_clause = not re.search(r"\d", opening) and clause != before + after
        outranked = not question.has_unit(one) and any(map(question.has_unit, self.candidates))
        renames = follows(text, _RENAMED, one.start)
        evidence = (
            (5, self.is_bold(one)),
            (4, question.has_unit(one)),
            (-7, outranked and question.has_other_unit(one)),
            (-3, outranked and bool(_COUNTS_THINGS.match(after))),
            (4, question.fit(clause)),
            (3, question.about(opening)),
            (1, not question.units and question.is_price(one)),
            (3, computed),
            (1, one.result),
            (3, computed and one.result),
            (-6, any(value in other.inputs for other in later) and not computed),
            (2, value not in self.earlier_values and value not in question.given and not one.result),
            (3, self.is_outcome(one) or bool(_IN_ALL.match(after))),
            (8, self.mirrors_question(one)),
            (-3, bool(question.text) and "percent" in one.units and not question.has_unit(one)),
            (-2, value in question.given and not one.result),
            (-3, not computed and question.is_echo(one)),
            (-3, one.spelled),
            (-8, self._follows_the_answer(one)),
            (-5, self.is_incidental(one)),
            (-5, follows(text, _CONTRASTED, one.start)),
            (-3, not computed and bool(_COMPARES.match(after))),
            (-4, bool(_LEFT_SIDE.match(after))),
            (-3, renames and not (one.result or question.has_unit(one))),
            (-2, self.is_circumstance(one)),
            (-4, bool(_SUBORDINATE.match(opening)) and heads_clause and not one.result),
            (-5, self._is_aside(one) and not one.result and not (renames and question.has_unit(one))),
        )
        return sum(weight * holds for weight, holds in evidence)


def partners(start: float, result: float, known: Collection[float | None]) -> set[float]:
    """Return the known numbers with which one operation leads from `start` to `result`."""
    if not start or not result:
        return set()
    needed = (abs(result - start), result + start, result / start, start / result, start * result)
    return {other for other in known if other and any(isclose(other, one) for one in needed)}


def summed(values: Sequence[float], result: float) -> Sequence[float]:
    """Return the last few of these values if they add up to `result`, and otherwise none of them."""
    for count, total in enumerate(accumulate(reversed(values)), 1):
        if count > 1 and isclose(total, result):
            return values[-count:]
    return ()
