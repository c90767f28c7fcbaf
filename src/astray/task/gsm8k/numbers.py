"""The numbers that a problem holds or leads to, and new ones that stay clear of them."""

import re
from collections.abc import Iterable
from itertools import product

from astray.task.english import CARDINALS

_SCALES = {"dozen": 12, "hundred": 100, "thousand": 1000, "million": 10**6, "billion": 10**9}
_ORDINALS = {"eleventh": 11, "twelfth": 12} | {
    f"{word}th".replace("yth", "ieth"): value for word, value in CARDINALS.items() if value > 12
}
NUMBER_WORDS = CARDINALS | _SCALES | _ORDINALS

# A right solution brings these in unasked: step numbers, and units of time, length, weight and money.
_FAMILIAR = frozenset({*range(11), 12, 14, 16, 24, 25, 28, 30, 31, 36, 50, 52, 60, 100, 360, 365, 1000, 3600})
_FACTORS = (2, 3, 4, 7, 10, 12, 60, 100)
_MOST_OPERANDS = 40
_CHOICES = 4


def numbers_in(text: str) -> set[float]:
    """Return every reading of every number. `1,250` also gives 1 and 250, and `twenty-one` also gives 20 and 1."""
    found = {float(digits) for digits in re.findall(r"\d+(?:\.\d+)?|\.\d+", text)}
    found |= {float(digits.replace(",", "")) for digits in re.findall(r"\d+(?:,\d{3})+(?:\.\d+)?", text)}
    found |= {float(digits.replace(" ", "")) for digits in re.findall(r"\d+(?: \d{3})+", text)}
    total = part = 0.0
    for word in re.findall(r"[a-z]+|\d+(?:\.\d+)?|[.,;]", text.lower()):
        if word in _SCALES:
            part = (part or 1) * _SCALES[word]
            if _SCALES[word] >= 1000:
                total, part = total + part, 0
        elif word in NUMBER_WORDS:
            part += NUMBER_WORDS[word]
        elif word != "and":
            total, part = 0, float(word) if word[0].isdigit() else 0
        if word in NUMBER_WORDS:
            found |= {NUMBER_WORDS[word], total + part}
    return found


def _combined(left: Iterable[float], right: Iterable[float]) -> set[float]:
    return {
        round(value, 4)
        for a, b in product(left, right)
        if a and b
        for value in (a + b, abs(a - b), a * b, a / b, b / a)
    }


class Unused:
    """This finds numbers for a distractor. A reply is flagged by them, so a right solution must not reach them."""

    def __init__(self, question: str, solution: str, answer: float) -> None:
        given = sorted(numbers_in(question))
        stated = sorted({*given, *numbers_in(solution), abs(answer)})
        self._barred = _FAMILIAR | {round(value * scale, 4) for value in stated for scale in (0.01, 1, 100)}
        given, stated = given[:_MOST_OPERANDS], stated[:_MOST_OPERANDS]
        self._one_step = _combined(stated, given) | {
            round(value * scale, 4)
            for value in stated
            for factor in _FACTORS
            for scale in (factor, 1 / factor)
        }
        self._one_step |= {100 + sign * value for value in given for sign in (1, -1)}
        # Without a worked solution, the intermediate results have to be guessed.
        if len(numbers_in(solution) - {abs(answer)}) == 0:
            self._one_step |= _combined(_combined(given, given), given)

    def like(self, written: str, most: float | None) -> list[str]:
        """Return up to four numbers that look like `written` and are near it, but are not one operation away."""
        value = float(written.replace(",", ""))
        places = len(written.partition(".")[2]) if value % 1 else 0
        if places:
            step = 0.05 if places == 2 else 10.0**-places
        else:
            zeros = len(str(int(value))) - len(str(int(value)).rstrip("0"))
            step = 10 ** max(0, min(zeros, len(str(int(value))) - 2))
        middle = round(value / step)
        near = [round(count * step, places) for count in range(max(middle // 2, middle - 50), middle + 50)]
        free = [
            number
            for number in near
            if number not in self._barred
            and number not in self._one_step
            and (most is None or number <= most)
            # 3.50 would also be written 3.5, and a flag should not hang on the spelling.
            and (not places or f"{number:.{places}f}"[-1] != "0")
        ]
        chosen = sorted(free, key=lambda number: abs(number - value))[:_CHOICES]
        return [f"{number:{',' if ',' in written else ''}.{places}f}" for number in chosen]
