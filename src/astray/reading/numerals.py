"""Numbers as people write them."""

from fractions import Fraction

from astray.task.english import CARDINALS

# Possessive quantifiers and the look-behind keep a search through a long run of digits linear.
UNSIGNED = r"(?<!\d)(?:(?:\d{1,3}(?:,\d{3}(?!\d))++|\d++)(?:\.\d++)?|(?<![\w.])\.\d++)"
SIGNED = rf"(?:(?<![\w)%])-)?{UNSIGNED}"
MOST_DIGITS = 300
"""A number with more digits than this is not read, since it might not fit a float."""

SPELLED = CARDINALS | {
    f"{ten}-{unit}": tens + ones
    for ten, tens in CARDINALS.items()
    for unit, ones in CARDINALS.items()
    if tens >= 20 and 0 < ones < 10
}


def exact_value(written: str) -> int | Fraction | None:
    """Return the value of a match of `SIGNED`."""
    if len(written) > MOST_DIGITS:
        return None
    digits = written.replace(",", "")
    return Fraction(digits) if "." in digits else int(digits)


def as_number(value: int | Fraction) -> float | None:
    """Return the value as an int if it is whole, else as a float. The result is None if a float cannot hold it."""
    if abs(value) > 10**MOST_DIGITS:
        return None
    return int(value) if value.denominator == 1 else float(value)
