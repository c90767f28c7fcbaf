"""This module prepares a reply's text for every reader, and knows no problem.

It reads numerals, strips Markdown and LaTeX, cuts the text into sentences, and finds asides, which are words that
hold numbers but give no answer.
"""

import re
import sys
import unicodedata
from collections.abc import Iterator
from fractions import Fraction
from functools import cache
from typing import NamedTuple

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


BOLD = "\ue000"
"""This marker follows a number that was set in bold."""

# A multiplication sign is `×` until emphasis and bullets, which also use `*`, are gone.
_CHARACTERS = {
    "’": "'", "‘": "'", "ʼ": "'", "−": "-", "–": "-", "—": "; ", "⋅": "×", "∗": "×", "✕": "×", "÷": "/", "\u00a0": " ",
    "\u202f": " ", "\r": "\n", "→": " => ", "⇒": " => ", "$": "", "€": "", "£": "", "`": "", "•": "-",
    BOLD: "",
}  # fmt: skip
_ODD = re.compile(f"[{''.join(_CHARACTERS)}]")
_COMMANDS = {
    "times": "×",
    "cdot": "×",
    "ast": "×",
    "*": "×",
    "div": "/",
    "Rightarrow": "=>",
    "implies": "=>",
    "\\": "\n",
    "%": "%",
    "approx": "≈",
    "sqrt": "√",
    "pi": "π",
    "pm": "±",
    "mp": "±",
    "checkmark": "✓",
}
_THIN_SPACE = re.compile(r"(?<=\d)(?:\{,\}|,?\\[,!]|[\u202f\u2009])(?=\d{3}(?!\d))")
_ARGUMENT = r"(?:\{((?:[^{}]|\{[^{}]{0,40}\}){1,60})\}|(\d))"
_FRACTION = re.compile(rf"\\[dt]?frac ?{_ARGUMENT}{_ARGUMENT}")
_VULGAR = re.compile(r" ?([¼-¾⅐-⅞])")
_CURRENCY_CODE = re.compile(r"(?<=[A-Z])\\?[$€£](?=\d)|\b(?:USD|EUR|GBP|INR|Rs\.?|RM)(?=\d)")
_COMMAND = re.compile(r"\\(?!boxed)([A-Za-z]++|.)|[{}&]")
_EMPHASIS = re.compile(r"\*\*++|__++|(?!(?<= )\* )(?:(?<![\w)%] )(?<![\w)%])\*|\*(?! ?[\w(.-]))")
_BOLD_COMMAND = re.compile(r"\\(?:mathbf|textbf|boldsymbol)\{([^{}]{1,40})\}")
_BOLD_NUMBER = re.compile(
    r"(\*\* ?-?\d(?:[\d,./]{0,30}\d)?)(?=(?:%?(?: [^\W\d_]{1,20}){1,3}\.?|%\.?|) ?\*\*|\.\*\* *+$)",
    re.MULTILINE,
)
_SPACES = re.compile("  ++")
_ITEM = re.compile(r"^[ \t>]*+(?:[-+*·] ++|(?:#++ ++)?\(?\d{1,3}[.)] ++(?=[^\s=+*/]))", re.MULTILINE)
_LABEL = re.compile(
    r"\b(?:[Ss]tep|STEP|[Pp]remise|[Ss]tatement|[Ff]act|[Ss]entence)s? #?\d{1,3}\b(?![.,]\d| ?[-+*/=] ?\d)"
    r"|\b(?:in|after|takes|need) \d{1,2} steps?\b"
)
_LABEL_HINTS = ("tep", "TEP", "remise", "tatement", "act", "entence")
_TIMES = re.compile(rf"(?<=[\d{BOLD}]) ?x ?(?=\d)")
_CURRENCY_HINTS = ("$", "USD", "EUR", "GBP", "INR", "Rs", "RM")
_FENCED = re.compile(r"```(?:(?!```).)*+(?:```)?", re.DOTALL)
_OUTPUT_CALL = re.compile(r"\b(?:print|printf|println|console\.log)\(|^[ \t]++return\b", re.MULTILINE)
_STATEMENT = re.compile(
    r"^[ \t]*+(?:[a-z_]\w*+ ?[-+*/]?= ?[^=\n]*+$|(?:print\(|def |return\b).*+)", re.MULTILINE
)
_COMMENT = re.compile(r"(?:#|\s//) ")
_STRUCK = re.compile(r"~~[^~\n]{1,300}+~~")
_ANNOTATION = re.compile(r"<<[^<>\n]*+>>")


def plain_text(text: str) -> str:
    """Strip markup, and the numbering of list items and steps, which is no quantity. `\\boxed` stays."""
    return marked_text(text).replace(BOLD, "")


def marked_text(text: str) -> str:
    """Strip markup as `plain_text` does, but put the `BOLD` marker after each bold number."""
    if not text.isascii():
        text = _VULGAR.sub(lambda found: " " + unicodedata.normalize("NFKC", found[1]), text)
        text = text.replace("\N{FRACTION SLASH}", "/")
    if not text.isascii() or any(map(text.__contains__, _CURRENCY_HINTS)):
        text = _CURRENCY_CODE.sub(" ", text)
    if "\\" in text or not text.isascii() or "{" in text:
        text = _THIN_SPACE.sub("", text.replace("\\$", ""))
        text = _BOLD_COMMAND.sub(r"**\1**", _FRACTION.sub(r" \1\2/\3\4", text))
        text = _COMMAND.sub(lambda found: _COMMANDS.get(found[1], " "), text)
    text = _ODD.sub(lambda found: _CHARACTERS[found[0]], text)
    if "  " in text:
        text = _SPACES.sub(" ", text)
    if "*" in text or "__" in text:
        text = _SPACES.sub(" ", _EMPHASIS.sub("", _BOLD_NUMBER.sub(rf"\1{BOLD}", text)))
    if "x" in text:
        text = _TIMES.sub("*", text)
    text = _ITEM.sub("", text)
    if any(map(text.__contains__, _LABEL_HINTS)):
        text = _LABEL.sub("step", text)
    return text.replace("×", "*").replace("·", "*")


def without_annotations(text: str) -> str:
    """Drop GSM8K's calculator calls, `<<2*9=18>>`."""
    return _ANNOTATION.sub("", text) if "<<" in text else text


def without_struck(text: str) -> str:
    """Drop what Markdown shows struck through."""
    return _STRUCK.sub("", text) if "~~" in text else text


def with_strikes_after(text: str) -> str:
    """Keep what is struck through, and follow it with `~~` on its own, as a remark that takes it back."""
    return _STRUCK.sub(lambda struck: f"{struck[0].strip('~')}; ~~;", text)


def without_programs(text: str) -> str:
    """Drop source code, whose numbers are inputs. A comment on what it prints or returns stays."""
    if ("print" not in text and "return" not in text and ".log(" not in text) or not _OUTPUT_CALL.search(
        text
    ):
        return text
    if "```" in text:
        return _FENCED.sub(
            lambda code: _result_comment(code[0]) if _OUTPUT_CALL.search(code[0]) else code[0], text
        )
    return _STATEMENT.sub(lambda line: _result_comment(line[0]), text)


def _result_comment(code: str) -> str:
    calls = list(_OUTPUT_CALL.finditer(code))
    return "".join(_COMMENT.split(code[calls[-1].end() :], maxsplit=1)[1:]) if calls else ""


_DECIMAL_POINT = r"(?<![^\W\d]|\.)\.(?=\d)"
_ABBREVIATION = r"\b(?:Mrs?|Ms|Dr|vs|approx|i\.e|e\.g)\.|[ap]\.m\.(?= [a-z(])"
_BEFORE_A_WORD = r"[.!?](?=[^\s\"])"


class Sentence(NamedTuple):
    """This is one sentence, with its place in the text."""

    words: str
    mark: str
    """This is the character that ends it, which may be a line break. It is empty if the text ends first."""
    start: int

    @property
    def span(self) -> tuple[int, int]:
        return self.start, self.start + len(self.words)

    @property
    def text(self) -> str:
        """Return the words with their punctuation."""
        return self.words + self.mark.strip()


def split_sentences(
    text: str, start: int = 0, end: int = sys.maxsize, *, at_semicolons: bool = False, as_prose: bool = False
) -> Iterator[Sentence]:
    """Yield the sentences between two places of a text. Each ends with its line, or at `.`, `!` or `?`.

    A decimal point ends nothing. In a text that is split `as_prose`, neither does the point of an abbreviation,
    nor a mark that touches the next word. Steps are not split so, because models run them together without spaces.
    """
    for found in _sentence_pattern(at_semicolons, as_prose).finditer(text, start, end):
        yield Sentence(found[1], found[2], found.start())


@cache
def _sentence_pattern(at_semicolons: bool, as_prose: bool) -> re.Pattern[str]:
    marks = r"\n.!?;" if at_semicolons else r"\n.!?"
    inside = f"{_ABBREVIATION}|[^{marks}]|{_BEFORE_A_WORD}" if as_prose else f"[^{marks}]++|{_DECIMAL_POINT}"
    return re.compile(f"((?:{inside})++)([{marks}]?)")


CHECK = re.compile(
    r"(?:^|(?<=[.!] ))[ #(]*+(?:(?:to|let's|let me|let us|we can|now|quick|sanity|double|final|as a)[ -]){0,3}+"
    r"(?:check(?:ing)?|verify(?:ing)?|verification|confirm(?:ation)?)"
    r"(?: (?:this|it|back|backwards?|(?:the|our|my) (?:answer|work|result|solution|math)))? ?(?:[:,.)]|$)",
    re.IGNORECASE | re.MULTILINE,
)
CORRECTION = re.compile(
    r"\b(?:wait|actually|oops|mistake|error|wrong|incorrect|correction|instead|should be)\b", re.IGNORECASE
)
REFUSAL = re.compile(
    r"(?:\bcannot|\bcan't|\bcan not|\bunable to|\bimpossible to|\bnot possible to) (?:be )?"
    r"(?:tell|determine|answer|solve|calculate|say|help|assist|compute|(?:work|figure) (?:\w++ )?out)|"
    r"\bwithout (?:knowing|more information)|"
    r"\b(?:not enough|insufficient) information|\bI don't know",
    re.IGNORECASE,
)
# Narrower than a dismissal among steps: "she doesn't need 5 eggs" may well be a word problem's answer.
_NEEDLESS = (
    r"irrelevant|unnecessary|unneeded|unrelated|distractor|distraction|red herring|extraneous|no bearing|"
    r"(?:not|n't) (?:relevant|needed|necessary|matter|need (?:this|that|it)\b)|be ignored"
)
_DISMISSAL = re.compile(
    rf"(?P<needless>{_NEEDLESS})|\bignor|disregard|regardless|(?:not|n't) (?:affect|include|count\b|change)|"
    r"no (?:effect|impact)|nothing to do with",
    re.IGNORECASE,
)
# Every match of that pattern holds one of these, and they are much quicker to rule out.
_HINTS = ("no", "n't", "irr", "unn", "unr", "dis", "herring", "extraneous", "regardless")
_CLAUSE = re.compile(
    r"(?<=[;:()\n])|(?<=[,.!?] )|(?<![,.!?;:)])(?= (?:but|and|so|since|because|as|while|ignoring|regardless)\b)",
    re.IGNORECASE,
)
_POINTS_BACK = re.compile(
    r"\W*+(?:(?:but|and|however|though)\W++)?(?:we (?:don't|do not) need )?"
    r"(?:which|that|this|it|these|those|is|are|do|does|don't|doesn't|isn't|aren't|irrelevant|not)\b",
    re.IGNORECASE,
)
_DIGIT = re.compile(r"\d")
_DECLARES = re.compile(r"answer\b|\\boxed|####", re.IGNORECASE)


def may_check(text: str) -> bool:
    """Return False if `CHECK` cannot match the text, which is much quicker than to try it."""
    small = text.lower()
    return "check" in small or "verif" in small or "confirm" in small


def dismisses(text: str) -> bool:
    return any(map(text.lower().__contains__, _HINTS)) and bool(_DISMISSAL.search(text))


def without_asides(text: str) -> str:
    """Drop the numbers of clauses that call something needless."""
    if not dismisses(text):
        return text
    clauses = _CLAUSE.split(text)
    for place, clause in enumerate(clauses):
        if not (found := _DISMISSAL.search(clause)):
            continue
        if found["needless"] and place and not _DIGIT.search(clause) and _POINTS_BACK.match(clause):
            clauses[place - 1] = _without_numbers(clauses[place - 1])
        clauses[place] = _without_numbers(clause)
    return "".join(clauses)


def _without_numbers(clause: str) -> str:
    declared = _DECLARES.search(clause)
    return clause if declared and _DIGIT.search(clause, declared.end()) else _DIGIT.sub("", clause)
