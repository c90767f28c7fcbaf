"""Text, tables and figures as LaTeX that needs only booktabs and graphicx, under any engine."""

import re
import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from itertools import accumulate

from pylatexenc import latexencode

from astray.reporting.content import Picture, Section, Table

ROWS_A_PAGE = 40
_FITTED = r"\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}"
_MINUS = re.compile(r"(?<![^\s\[(])-(?=\d+\.\d)")
_LIGATURE = re.compile(r"([-',])(?=\1)")
_IN_A_PATH = re.compile(r"/(?=[a-zA-Z])")


def _code_point(character: str) -> str:
    return rf"\textless{{}}U+{ord(character):04X}\textgreater{{}}"


def _encoder() -> latexencode.UnicodeToLatexEncoder:
    """Return pylatexenc's encoder, kept to the characters that need no package and no other font encoding."""
    latin = set(map(chr, range(0x180))) - set("«»ÐÞðþĄąĐđĘęĮįŉŊŋŲų\N{SOFT HYPHEN}")
    greek = set("ΓΔΘΛΞΠΣΦΨΩαβγδεζηθικλμνξπρστυφχψω")
    supported = latin | greek | set("–—‘’“”†‡•…€™−→←≥≤≈≠∞")
    known = latexencode.get_builtin_uni2latex_dict()
    commands = {code: command for code, command in known.items() if chr(code) in supported}
    # The default font encoding would print other signs for the first three, and TeX refuses the last.
    commands |= {
        ord('"'): r"\texttt{\char34}",
        ord("`"): r"\textasciigrave",
        ord("|"): r"\textbar",
        ord("\N{DELETE}"): _code_point("\N{DELETE}"),
    }
    return latexencode.UnicodeToLatexEncoder(
        conversion_rules=[latexencode.UnicodeToLatexConversionRule(latexencode.RULE_DICT, commands)],
        replacement_latex_protection="braces-after-macro",
        unknown_char_policy=_code_point,
        unknown_char_warning=False,
    )


_ENCODER = _encoder()


def escape(text: str) -> str:
    """Return ASCII that prints as this text does. A character that LaTeX's own fonts lack shows as its code point."""
    text = _MINUS.sub("−", " ".join(unicodedata.normalize("NFC", text).split()))
    return _LIGATURE.sub(r"\1{}", _ENCODER.unicode_to_latex(text))


def prose(text: str) -> str:
    """Escape a text, and let a line break inside a path."""
    return _IN_A_PATH.sub(r"/\\allowbreak ", escape(text))


def table_float(table: Table, section: Section, name: str, *, wide: bool = False) -> str:
    """Return one float, or several if the rows are too many for a page. A wide table shrinks to the line."""
    caption = _caption(f"{table.heading}. {_source(section)} {table.note}", f"tab:{name}")
    continued = _caption(f"{table.heading}, continued.")
    return "".join(
        _float("table*" if wide else "table", [*(continued if start else caption), *_tabular(table, start)])
        for start in range(0, max(len(table.rows), 1), ROWS_A_PAGE)
    )


def figure_float(picture: Picture, section: Section, *, wide: bool = False, stretch: bool = True) -> str:
    """Return a figure's float. Without `stretch`, it keeps its drawn size, unless the line is narrower."""
    caption = _caption(f"{picture.caption} {_source(section)}", f"fig:{picture.name}")
    file = f"{{figures/{picture.name}.pdf}}"
    stretched = rf"\includegraphics[width=\linewidth,height=0.7\textheight,keepaspectratio]{file}"
    return _float(
        "figure*" if wide else "figure",
        [stretched if stretch else rf"{_FITTED}{{\includegraphics{file}}}", *caption],
    )


def document(pages: Sequence[Sequence[str]]) -> str:
    """Return a document that inputs these files, with a new page for each group."""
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
    """Return the section's title and caveats for a caption, so that a table or figure can stand alone."""
    words = "; ".join(filter(None, [section.title, section.subtitle.rstrip("."), *section.caveats]))
    return f"({words}.)" if section.title or section.subtitle else section.caution


def _caption(words: str, label: str = "") -> list[str]:
    caption = rf"\caption{{{prose(words)}}}"
    return [caption, rf"\label{{{label}}}"] if label else [caption]


def _float(kind: str, lines: Sequence[str]) -> str:
    return "\n".join([rf"\begin{{{kind}}}[htbp]", r"\centering", *lines, rf"\end{{{kind}}}", ""])


def _tabular(table: Table, start: int) -> list[str]:
    return [
        r"\smallskip",
        f"{_FITTED}{{%",
        rf"\begin{{tabular}}{{l{'r' * (len(table.header) - 1)}}}",
        r"\toprule",
        *_groups(table.groups),
        _row(map(escape, table.header)),
        r"\midrule",
        *(_row(_cells(table, row)) for row in range(start, min(start + ROWS_A_PAGE, len(table.rows)))),
        r"\bottomrule",
        r"\end{tabular}}",
    ]


def _groups(groups: Sequence[tuple[str, int]]) -> list[str]:
    ends = accumulate(span for _, span in groups)
    rules = (
        rf"\cmidrule(lr){{{end - span + 1}-{end}}}"
        for (name, span), end in zip(groups, ends, strict=True)
        if name
    )
    headings = (rf"\multicolumn{{{span}}}{{c}}{{{escape(name)}}}" for name, span in groups)
    return [_row(headings), "".join(rules)] if groups else []


def _cells(table: Table, row: int) -> Iterator[str]:
    for column, text in enumerate(map(escape, table.rows[row])):
        if (row, column) in table.bold:
            yield rf"{{\bfseries {text}}}"
        elif row in table.minor:
            yield rf"{{\scriptsize {text}}}"
        else:
            yield text


def _row(cells: Iterable[str]) -> str:
    line = " & ".join(cells)
    # At the start of a row, these would be read as options of the line break or rule before it.
    if line.startswith(("[", "*")):
        line = "{}" + line
    return line + r" \\"
