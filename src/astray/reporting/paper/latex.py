"""Text, tables and figures as LaTeX that needs only booktabs and graphicx, under any engine."""

import re
import unicodedata
from collections.abc import Sequence

from astray.reporting.content import Picture, Section, Table

ROWS_A_PAGE = 40
_COMMANDS = {
    "\\": "textbackslash",
    "~": "textasciitilde",
    "^": "textasciicircum",
    "`": "textasciigrave",
    "<": "textless",
    ">": "textgreater",
    "|": "textbar",
    "–": "textendash",
    "—": "textemdash",
    "‘": "textquoteleft",
    "’": "textquoteright",
    "“": "textquotedblleft",
    "”": "textquotedblright",
    "…": "dots",
    "§": "S",
    "†": "dag",
    "ß": "ss",
    "ø": "o",
    "ł": "l",
}
_MATH = {
    "±": r"\pm",
    "−": "-",
    "×": r"\times",
    "·": r"\cdot",
    "→": r"\rightarrow",
    "←": r"\leftarrow",
    "≥": r"\geq",
    "≤": r"\leq",
    "≈": r"\approx",
    "≠": r"\neq",
}
_SIGNS = (
    {sign: f"\\{sign}" for sign in "&%$#_{}"}
    | {sign: f"\\{name}{{}}" for sign, name in _COMMANDS.items()}
    | {sign: f"${math}$" for sign, math in _MATH.items()}
    | {'"': r"\texttt{\char34}"}
)
_ACCENTS = dict(zip("\u0300\u0301\u0302\u0303\u0308\u030a\u030c\u0327", "`'^~\"rvc", strict=True))
_MINUS = re.compile(r"(?<![^\s\[(])-(?=\d+\.\d)")
_LIGATURE = re.compile(r"([-',])(?=\1)")
_IN_A_PATH = re.compile(r"/(?=[a-zA-Z])")


def escape(text: str) -> str:
    """ASCII that prints as this text does. A character that LaTeX's own fonts lack shows as its code point."""
    text = _MINUS.sub("−", " ".join(unicodedata.normalize("NFC", text).split()))
    return _LIGATURE.sub(r"\1{}", "".join(map(_character, text)))


def prose(text: str) -> str:
    """As `escape`, but a line may break inside a path."""
    return _IN_A_PATH.sub(r"/\\allowbreak ", escape(text))


def _character(sign: str) -> str:
    if sign in _SIGNS:
        return _SIGNS[sign]
    if sign.isascii() and sign.isprintable():
        return sign
    letter, *marks = list(unicodedata.normalize("NFD", sign))
    if letter.isascii() and len(marks) == 1 and marks[0] in _ACCENTS:
        return f"\\{_ACCENTS[marks[0]]}{{{letter}}}"
    return f"<U+{ord(sign):04X}>".translate(str.maketrans(_SIGNS))


def table_float(table: Table, section: Section, name: str) -> str:
    """One float, or several if the rows are too many for a page. A wide table shrinks to the line."""
    captions = [
        _caption(f"{table.heading}. {_source(section)} {table.note}", f"tab:{name}"),
        _caption(f"{table.heading}, continued."),
    ]
    return "".join(
        _float("table", [*captions[start > 0], *_tabular(table.header, table.rows[start:][:ROWS_A_PAGE])])
        for start in range(0, max(len(table.rows), 1), ROWS_A_PAGE)
    )


def figure_float(picture: Picture, section: Section) -> str:
    size = r"width=\linewidth,height=0.7\textheight,keepaspectratio"
    caption = _caption(f"{picture.caption} {_source(section)}", f"fig:{picture.name}")
    return _float("figure", [rf"\includegraphics[{size}]{{figures/{picture.name}.pdf}}", *caption])


def document(pages: Sequence[Sequence[str]]) -> str:
    """A document that inputs these files, with a new page for each group."""
    head = [
        r"\documentclass{article}",
        r"\usepackage[margin=2cm]{geometry}",
        r"\usepackage{booktabs,graphicx}",
        r"\begin{document}",
        r"\sloppy",
    ]
    body = [line for page in pages for line in (*(rf"\input{{{file}}}" for file in page), r"\clearpage")]
    return "\n".join([*head, *body, r"\end{document}", ""])


def _source(section: Section) -> str:
    """The section's title and caveats for a caption, so that a table or figure can stand alone."""
    return f"({'; '.join(filter(None, [section.title, section.subtitle.rstrip('.'), *section.caveats]))}.)"


def _caption(words: str, label: str = "") -> list[str]:
    return [rf"\caption{{{prose(words)}}}", *[rf"\label{{{label}}}"] * bool(label)]


def _float(kind: str, lines: Sequence[str]) -> str:
    return "\n".join([rf"\begin{{{kind}}}[htbp]", r"\centering", *lines, rf"\end{{{kind}}}", ""])


def _tabular(header: Sequence[str], rows: Sequence[Sequence[str]]) -> list[str]:
    return [
        r"\smallskip",
        r"\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%",
        rf"\begin{{tabular}}{{l{'r' * (len(header) - 1)}}}",
        r"\toprule",
        _row(header),
        r"\midrule",
        *map(_row, rows),
        r"\bottomrule",
        r"\end{tabular}}",
    ]


def _row(cells: Sequence[str]) -> str:
    line = " & ".join(map(escape, cells))
    # At the start of a row, these would be read as options of the line break or rule before it.
    return "{}" * line.startswith(("[", "*")) + line + r" \\"
