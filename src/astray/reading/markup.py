"""From Markdown, LaTeX and typography to plain words and arithmetic."""

import re

_CHARACTERS = {
    "’": "'", "‘": "'", "ʼ": "'", "−": "-", "–": "-", "—": "; ", "×": "*", "÷": "/", "\u00a0": " ",
    "\u202f": " ", "\r": "\n", "→": " => ", "⇒": " => ", "$": "", "€": "", "£": "", "`": "", "•": "-",
}  # fmt: skip
_ODD = re.compile(f"[{''.join(_CHARACTERS)}]")
_COMMANDS = {"times": "*", "cdot": "*", "div": "/", "Rightarrow": "=>", "implies": "=>", "\\": "\n", "%": "%"}
_THIN_SPACE = re.compile(r"(?<=\d)(?:\{,\}|,?\\[,!]|[\u202f\u2009])(?=\d{3}(?!\d))")
_FRACTION = re.compile(r"\\[dt]?frac\{([^{}]{1,40})\}\{([^{}]{1,40})\}")
_COMMAND = re.compile(r"\\(?!boxed)([A-Za-z]++|.)|[{}&]")
_EMPHASIS = re.compile(r"\*\*++|__++|(?<![\w)] )(?<![\w)])\*|\*(?! ?[\w(.-])")
_ITEM = re.compile(r"^[ \t>]*+(?:[-+*] ++|(?:#++ ++)?\(?\d{1,3}[.)] ++(?=[^\s=+*/]))", re.MULTILINE)
_LABEL = re.compile(
    r"\b(?:[Ss]tep|STEP|[Pp]remise|[Ss]tatement|[Ff]act|[Ss]entence)s? #?\d{1,3}\b(?![.,]\d| ?[-+*/=] ?\d)"
    r"|\b(?:in|after|takes|need) \d{1,2} steps?\b"
)
_TIMES = re.compile(r"(?<=\d) ?x ?(?=\d)")
_ANNOTATION = re.compile(r"<<[^<>\n]*+>>")


def plain_text(text: str) -> str:
    """Also drops the numbers of list items and steps, which are no quantities. `\\boxed` stays."""
    if "\\" in text or not text.isascii() or "{" in text:
        text = _THIN_SPACE.sub("", text.replace("\\$", ""))
        text = _FRACTION.sub(r" \1/\2", text)
        text = _COMMAND.sub(lambda found: _COMMANDS.get(found[1], " "), text)
    text = _ODD.sub(lambda found: _CHARACTERS[found[0]], text)
    if "*" in text or "__" in text:
        text = _EMPHASIS.sub("", text)
    if "x" in text:
        text = _TIMES.sub("*", text)
    return _LABEL.sub("step", _ITEM.sub("", text))


def without_annotations(text: str) -> str:
    """Drop GSM8K's calculator calls, `<<2*9=18>>`."""
    return _ANNOTATION.sub("", text) if "<<" in text else text
