"""The folder that `astray export` writes.

At its top are the tables and figures of all models together, the methods, and the observations as CSV and Parquet.
Every other table and figure is under `appendix`. In every text file, a control character is written as an escape.
"""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path

import pandas as pd

from astray.errors import AstrayError, printable
from astray.files import clear_stale, inside, replacing
from astray.reporting import latex
from astray.reporting.content import Section
from astray.reporting.observation_files import write_csv, write_parquet
from astray.reporting.page import template
from astray.reporting.plotting import files_of
from astray.reporting.stacked import column_labels, stacked_rows
from astray.runs.folder import refuse_foreign

DOCUMENT, INDEX = "astray.tex", "index.html"
APPENDIX = "appendix"
_APPENDIX_INPUTS = f"{APPENDIX}/all.tex"
_WRITTEN = ".astray-files"
"""This lists the tables and figures of an export, so that the next one deletes those and no others."""
_SUBFOLDERS = ("figures", "tables", APPENDIX, f"{APPENDIX}/figures", f"{APPENDIX}/tables")
_MOST_IN_A_COLUMN = 4
_FLOAT_FILE = re.compile(rf"({APPENDIX}/)?(tables|figures)/[\w-]+\.(tex|pdf|png)")
_INPUT = re.compile(r"\\input\{((?:tables|figures)/[\w-]+)\.tex\}")


def check_folder(folder: Path) -> None:
    """Refuse a folder that has files but is no export. A paper's own `methods.tex` must not be lost."""
    refuse_foreign(folder, DOCUMENT)


def write_paper(
    lead: Sequence[Section],
    joint_appendix: Sequence[Section],
    sections: Sequence[Section],
    methods: str,
    observations: pd.DataFrame,
    folder: Path,
) -> None:
    """Write the export to `folder`. The first two show all models together, and `sections` are those of the page."""
    check_folder(folder)
    leading, single = _lead_floats(lead), list(_floats(sections))
    joint_tables = {
        f"{APPENDIX}/tables/{one.name}.tex": latex.table_float(table, one, one.name)
        for one in joint_appendix
        for table in one.tables
    }
    appendix = [joint_tables, *single]
    in_document = [name for name in leading if not name.endswith("-column.tex")]
    # The document lands first: it marks the folder as an export, even one that was interrupted.
    texts = {
        DOCUMENT: latex.document([in_document, ["methods.tex"]], _APPENDIX_INPUTS),
        _WRITTEN: "",
        "methods.txt": methods + "\n",
        "methods.tex": latex.prose(methods) + "\n",
        _APPENDIX_INPUTS: latex.inputs([list(page) for page in appendix]),
        INDEX: template("index.html.j2").render(
            lead=lead,
            joint_tables=joint_tables,
            single=zip(sections, single, strict=True),
            stacked_rows=stacked_rows,
            column_labels=column_labels,
        ),
    }
    texts |= {name: text for page in (leading, *appendix) for name, text in page.items()}
    files = {name: printable(text).encode() for name, text in texts.items()}
    files |= _figure_files(lead, "figures", ["png", "pdf"])
    files |= _figure_files(sections, f"{APPENDIX}/figures", ["pdf"])
    files[_WRITTEN] = "".join(f"{name}\n" for name in files if _FLOAT_FILE.fullmatch(name)).encode()

    for part in [folder, *(inside(folder, name) for name in _SUBFOLDERS)]:
        clear_stale(part)
    _remove_earlier(folder)
    for name, content in files.items():
        with replacing(folder / name) as file:
            file.write(content)
    write_csv(observations, folder / "observations.csv")
    write_parquet(observations, folder / "observations.parquet")


def _lead_floats(sections: Sequence[Section]) -> dict[str, str]:
    """Return the LaTeX files by name. All but the narrow ones span both columns of a page that has two."""
    files = {}
    for one in sections:
        for table in one.tables:
            wide = len(table.header) > _MOST_IN_A_COLUMN or one.name == "table-horizons"
            files[f"tables/{one.name}.tex"] = latex.stacked_table_float(table, one, one.name, wide=wide)
        for picture in one.pictures:
            wide = picture.name == one.name
            files[f"figures/{picture.name}.tex"] = latex.printed_figure_float(
                picture, one, "figures", wide=wide
            )
    return files


def _floats(sections: Sequence[Section]) -> Iterator[dict[str, str]]:
    """Yield each section's LaTeX files for the appendix, by name."""
    taken: Counter[str] = Counter()

    def unique(words: str) -> str:
        name = "-".join(re.findall("[a-z0-9]+", words.lower()))[:80]
        taken[name] += 1
        return name if taken[name] == 1 else unique(f"{name[:70]}-{taken[name]}")

    figures = f"{APPENDIX}/figures"
    for section in sections:
        files = {
            f"{figures}/{one.name}.tex": latex.figure_float(one, section, figures) for one in section.pictures
        }
        prefix = unique(section.topic)
        for table in section.tables:
            name = unique(f"{prefix} {table.title}")
            files[f"{APPENDIX}/tables/{name}.tex"] = latex.table_float(table, section, name)
        yield files


def _figure_files(sections: Sequence[Section], folder: str, suffixes: Sequence[str]) -> dict[str, bytes]:
    return {
        f"{folder}/{picture.name}.{suffix}": content
        for section in sections
        for picture in section.pictures
        for suffix, content in files_of(picture, section, suffixes).items()
    }


def _remove_earlier(folder: Path) -> None:
    """Delete an earlier export's tables and figures, which would pass for part of this one."""
    try:
        for name in _earlier_files(folder):
            (folder / name).unlink(missing_ok=True)
    except OSError as error:
        raise AstrayError(
            f"Cannot replace {error.filename}: {error.strerror}. Choose another --out."
        ) from None


def _earlier_files(folder: Path) -> list[str]:
    """Return the names of the tables and figures that an earlier export wrote.

    An export with no appendix has no list of them, but its document inputs them all. A user may have added to that
    document, so there a file counts only if it is a float in the export's own form, labelled with its own name.
    """
    if (folder / _WRITTEN).exists():
        return [name for name in _text_of(folder / _WRITTEN).splitlines() if _FLOAT_FILE.fullmatch(name)]
    names = []
    for name in _INPUT.findall(_text_of(folder / DOCUMENT)):
        kind, stem = name.split("/")
        own_form = rf"\\begin\{{\w+\*?\}}\[htbp\]\n\\centering\n.*\n\\label\{{{kind[:3]}:{stem}\}}\n"
        if re.match(own_form, _text_of(folder / f"{name}.tex"), re.DOTALL):
            names += [
                f"{name}.{suffix}" for suffix in (("pdf", "png", "tex") if kind == "figures" else ("tex",))
            ]
    return names


def _text_of(path: Path) -> str:
    return path.read_text("utf-8", "replace") if path.exists() else ""
