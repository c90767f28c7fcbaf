"""From Markdown, LaTeX and typography to plain words and arithmetic."""

import re
import unicodedata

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
