"""From Markdown, LaTeX and typography to plain words and arithmetic."""

import re

BOLD = "\ue000"
"""The marker that follows a number which was set in bold."""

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
}
_THIN_SPACE = re.compile(r"(?<=\d)(?:\{,\}|,?\\[,!]|[\u202f\u2009])(?=\d{3}(?!\d))")
_FRACTION = re.compile(r"\\[dt]?frac\{([^{}]{1,40})\}\{([^{}]{1,40})\}")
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
_ANNOTATION = re.compile(r"<<[^<>\n]*+>>")


def plain_text(text: str) -> str:
    """Strip markup, and the numbering of list items and steps, which is no quantity. `\\boxed` stays."""
    return marked_text(text).replace(BOLD, "")


def marked_text(text: str) -> str:
    """Like `plain_text`, with the `BOLD` marker after each bold number."""
    if "\\" in text or not text.isascii() or "{" in text:
        text = _THIN_SPACE.sub("", text.replace("\\$", ""))
        text = _BOLD_COMMAND.sub(r"**\1**", _FRACTION.sub(r" \1/\2", text))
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
