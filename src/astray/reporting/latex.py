"""Text, tables and figures as LaTeX that needs only booktabs and graphicx, under any engine.

The files are ASCII. A table that is wider than the line shrinks to fit, and a long one goes on in another float. Each
caption gives the caveats of the results that it shows, so that the float can stand alone.
"""

import re
import textwrap
import unicodedata
from collections.abc import Iterable, Sequence
from itertools import accumulate

from pylatexenc import latexencode

from astray.reporting.content import Picture, Section, Table
from astray.reporting.stacked import StackedCell, stacked_rows

ROWS_A_PAGE = 40
_STACKED_LINES_A_PAGE = 36
_FITTED = r"\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}"
_NOT_TOO_TALL = r"\resizebox{!}{\ifdim\height>0.7\textheight0.7\textheight\else\height\fi}"
_COMPACT = r"\small\setlength{\tabcolsep}{4pt}"
_NAME_WIDTH = 24
"""In a stacked table, a row's name is wrapped at so many characters."""
_MINUS = re.compile(r"(?<![^\s\[(])-(?=\d+\.\d)")
_LIGATURE = re.compile(r"([-',])(?=\1)")
_IN_A_PATH_OR_SPEC = re.compile(r"[/,](?=[a-zA-Z])")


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
    # As text, the signs of footnotes can come from a bitmap font, which publishers refuse.
    signs = {"†": "dagger", "‡": "ddagger", "§": "mathsection", "¶": "mathparagraph"}
    commands |= {ord(sign): rf"\ensuremath{{\{name}}}" for sign, name in signs.items()}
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
    """Escape a text, and let a line break inside a path or a model's spec."""
    return _IN_A_PATH_OR_SPEC.sub(r"\g<0>\\allowbreak ", escape(text))


def table_float(table: Table, section: Section, name: str) -> str:
    """Return one float, or several if the rows are too many for a page. A wide table shrinks to the line."""
    rows = [_row(map(escape, row)) for row in table.rows]
    pages = [rows[start : start + ROWS_A_PAGE] for start in range(0, len(rows), ROWS_A_PAGE)]
    return _table_floats("table", table, section, name, pages or [[]])


def stacked_table_float(table: Table, section: Section, name: str, *, wide: bool) -> str:
    """Return a table of models as `table_float` does, but with long names wrapped and intervals under their figures.

    That keeps it narrow enough to be set at its full size. A `wide` one spans both columns of a page that has two.
    """
    pages: list[list[str]] = [[]]
    height = 0
    for label, *cells in stacked_rows(table):
        columns = [_lines(label, _NAME_WIDTH), *map(_lines, cells)]
        lines = max(map(len, columns))
        if height + lines > _STACKED_LINES_A_PAGE:
            pages.append([])
            height = 0
        height += lines
        row = _row(_stack(column, "r" if place else "l") for place, column in enumerate(columns))
        pages[-1] += [r"\addlinespace", row] if pages[-1] else [row]
    return _table_floats("table*" if wide else "table", table, section, name, pages, size=_COMPACT)


def _lines(cell: StackedCell, width: int | None = None) -> list[str]:
    lines = list(map(escape, textwrap.wrap(cell.text, width) if width else [cell.text]))
    if cell.is_bold:
        lines = [rf"{{\bfseries {line}}}" for line in lines]
    return [*lines, rf"{{\footnotesize {escape(cell.under)}}}"] if cell.under else lines


def _stack(lines: Sequence[str], alignment: str) -> str:
    if len(lines) < 2:
        return "".join(lines)
    return rf"\begin{{tabular}}[t]{{@{{}}{alignment}@{{}}}}{' '.join(_row([one]) for one in lines)}\end{{tabular}}"


def figure_float(picture: Picture, section: Section, folder: str) -> str:
    """Return the float of a figure that was drawn for a screen. `folder` holds its PDF."""
    size = r"width=\linewidth,height=0.7\textheight,keepaspectratio"
    graphic = rf"\includegraphics[{size}]{{{folder}/{picture.name}.pdf}}"
    return _float("figure", [graphic, *_figure_caption(picture, section)])


def printed_figure_float(picture: Picture, section: Section, folder: str, *, wide: bool) -> str:
    """Return the float of a figure that was drawn for print. It keeps its size, unless the page is too small."""
    graphic = rf"{_FITTED}{{{_NOT_TOO_TALL}{{\includegraphics{{{folder}/{picture.name}.pdf}}}}}}"
    return _float("figure*" if wide else "figure", [graphic, *_figure_caption(picture, section)])


def _figure_caption(picture: Picture, section: Section) -> list[str]:
    return _caption(f"{picture.caption} {_source(section)}", f"fig:{picture.name}")


def document(pages: Sequence[Sequence[str]], appendix: str = "") -> str:
    """Return a document that sets these groups of files in ACL's two columns, and then an appendix in one."""
    lines = [
        r"\documentclass[twocolumn]{article}",
        r"\usepackage[a4paper,margin=2.5cm,columnsep=0.6cm]{geometry}",
        r"\usepackage{booktabs,graphicx}",
        r"\begin{document}",
        r"\sloppy",
        *inputs(pages).splitlines(),
        *([r"\onecolumn", r"\section*{Appendix}", _input(appendix)] if appendix else []),
        r"\end{document}",
    ]
    return "\n".join([*lines, ""])


def inputs(pages: Sequence[Sequence[str]]) -> str:
    """Return the lines that input these files. Each group ends its page, since LaTeX holds back only so many floats."""
    return "".join(f"{line}\n" for page in pages if page for line in (*map(_input, page), r"\clearpage"))


def _input(file: str) -> str:
    return rf"\input{{{file}}}"


def _source(section: Section) -> str:
    """Return the section's title and caveats for a caption, so that a table or figure can stand alone."""
    words = "; ".join(filter(None, [section.title, section.subtitle.rstrip("."), *section.caveats]))
    return f"({words}.)" if section.title or section.subtitle else section.caution


def _caption(words: str, label: str = "") -> list[str]:
    caption = rf"\caption{{{prose(words)}}}"
    return [caption, rf"\label{{{label}}}"] if label else [caption]


def _float(kind: str, lines: Sequence[str]) -> str:
    return "\n".join([rf"\begin{{{kind}}}[htbp]", r"\centering", *lines, rf"\end{{{kind}}}", ""])


def _table_floats(
    kind: str, table: Table, section: Section, name: str, pages: Sequence[Sequence[str]], size: str = ""
) -> str:
    caption = _caption(f"{table.heading}. {_source(section)} {table.note}", f"tab:{name}")
    continued = _caption(f"{table.heading}, continued.")
    return "".join(
        _float(kind, [*(continued if number else caption), rf"\smallskip{size}", *_tabular(table, rows)])
        for number, rows in enumerate(pages)
    )


def _tabular(table: Table, rows: Sequence[str]) -> list[str]:
    return [
        f"{_FITTED}{{%",
        rf"\begin{{tabular}}{{l{'r' * (len(table.header) - 1)}}}",
        r"\toprule",
        *_groups(table.groups),
        _row(map(escape, table.header)),
        r"\midrule",
        *rows,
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


def _row(cells: Iterable[str]) -> str:
    line = " & ".join(cells)
    # At the start of a row, these would be read as options of the line break or rule before it.
    if line.startswith(("[", "*")):
        line = "{}" + line
    return line + r" \\"
