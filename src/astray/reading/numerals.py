"""Numbers as people write them."""

from fractions import Fraction

# Possessive quantifiers and the look-behind keep a search through a long run of digits linear.
UNSIGNED = r"(?<!\d)(?:(?:\d{1,3}(?:,\d{3}(?!\d))++|\d++)(?:\.\d++)?|(?<![\w.])\.\d++)"
SIGNED = rf"(?:(?<![\w)%])-)?{UNSIGNED}"
MOST_DIGITS = 300
"""A longer number is not read, because it might not fit a float."""

_SMALL = """zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen
sixteen seventeen eighteen nineteen"""
_TENS = "twenty thirty forty fifty sixty seventy eighty ninety"
SPELLED = {word: value for value, word in enumerate(_SMALL.split())}
SPELLED |= {
    f"{ten}-{unit}" if ones else ten: 10 * tens + ones
    for tens, ten in enumerate(_TENS.split(), 2)
    for ones, unit in enumerate(_SMALL.split()[:10])
}


def exact(written: str) -> int | Fraction | None:
    """The value of a match of `SIGNED`."""
    if len(written) > MOST_DIGITS:
        return None
    digits = written.replace(",", "")
    return Fraction(digits) if "." in digits else int(digits)


def plain(value: int | Fraction) -> float | None:
    """An int if the value is whole. None if a float cannot hold it."""
    if abs(value) > 10**MOST_DIGITS:
        return None
    return int(value) if value.denominator == 1 else float(value)
