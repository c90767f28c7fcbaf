"""English that both the rewriting of word problems and the reader know."""

_SMALL = """zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen
sixteen seventeen eighteen nineteen"""
_TENS = "twenty thirty forty fifty sixty seventy eighty ninety"
CARDINALS = {word: value for value, word in enumerate(_SMALL.split())} | {
    word: 10 * value for value, word in enumerate(_TENS.split(), 2)
}
"""These are the numbers under a hundred that are one word, without a hyphen."""


def words(text: str) -> frozenset[str]:
    return frozenset(text.split())
