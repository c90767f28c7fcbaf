"""The folder that `astray export` writes: tables, figures, methods, and the observations as CSV and Parquet."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path

import pandas as pd

from astray.errors import AstrayError, printable
from astray.files import clear_stale, inside, replacing
from astray.reporting import latex
from astray.reporting.content import Section
from astray.reporting.page import template
from astray.reporting.plotting import files_of
from astray.runs.folder import refuse_foreign

DOCUMENT, INDEX = "astray.tex", "index.html"
_MOST_IN_A_COLUMN = 5
_INPUT = re.compile(r"\\input\{((?:tables|figures)/[\w-]+)\.tex\}")


def check_folder(folder: Path) -> None:
    """Refuse a folder that has files but is no export. A paper's own `methods.tex` must not be lost."""
    refuse_foreign(folder, DOCUMENT)


def write_paper(
    joint: Sequence[Section],
    sections: Sequence[Section],
    methods: str,
    observations: pd.DataFrame,
    folder: Path,
) -> None:
    """Write the export to `folder`. `joint` shows all models together, and `sections` are those of the page."""
    check_folder(folder)
    single = list(_floats(sections))
    pages = [_joint_floats(joint), {"methods.tex": latex.prose(methods) + "\n"}, *single]
    # The document lands first: it marks the folder as an export, even one that was interrupted.
    texts = {DOCUMENT: latex.document([list(page) for page in pages if page]), "methods.txt": methods + "\n"}
    texts |= {name: text for page in pages for name, text in page.items()}
    index = template("index.html.j2").render(joint=joint, single=zip(sections, single, strict=True))
    files = {name: printable(text).encode() for name, text in (texts | {INDEX: index}).items()}
    files |= _figure_files(sections, ["pdf"]) | _figure_files(joint, ["png", "pdf"])
    for part in (folder, inside(folder, "figures"), inside(folder, "tables")):
        clear_stale(part)
    _remove_earlier(folder)
    for name, content in files.items():
        with replacing(folder / name) as file:
            file.write(content)
    write_csv(observations, folder / "observations.csv")
    write_parquet(observations, folder / "observations.parquet")


def _joint_floats(sections: Sequence[Section]) -> dict[str, str]:
    """Return the LaTeX files by name. All but the narrow ones span both columns of a page that has two."""
    files = {}
    for one in sections:
        for table in one.tables:
            wide = len(table.header) > _MOST_IN_A_COLUMN
            files[f"tables/{one.name}.tex"] = latex.table_float(table, one, one.name, wide=wide)
        for picture in one.pictures:
            wide = picture.name == one.name
            files[f"figures/{picture.name}.tex"] = latex.figure_float(picture, one, wide=wide, stretch=False)
    return files


def _floats(sections: Sequence[Section]) -> Iterator[dict[str, str]]:
    """Yield each section's LaTeX files by name."""
    taken: Counter[str] = Counter()

    def unique(words: str) -> str:
        name = "-".join(re.findall("[a-z0-9]+", words.lower()))[:80]
        taken[name] += 1
        return name if taken[name] == 1 else unique(f"{name[:70]}-{taken[name]}")

    for section in sections:
        files = {f"figures/{one.name}.tex": latex.figure_float(one, section) for one in section.pictures}
        prefix = unique(section.topic)
        for table in section.tables:
            name = unique(f"{prefix} {table.title}")
            files[f"tables/{name}.tex"] = latex.table_float(table, section, name)
        yield files


def _figure_files(sections: Sequence[Section], suffixes: Sequence[str]) -> dict[str, bytes]:
    return {
        f"figures/{picture.name}.{suffix}": content
        for section in sections
        for picture in section.pictures
        for suffix, content in files_of(picture, section, suffixes).items()
    }


def _remove_earlier(folder: Path) -> None:
    """Delete an earlier export's tables and figures, which would pass for part of this one."""
    try:
        listed = (folder / DOCUMENT).read_text("utf-8", "replace") if (folder / DOCUMENT).exists() else ""
        for name in _INPUT.findall(listed):
            for suffix in ("tex", "pdf", "png") if name.startswith("figures") else ("tex",):
                (folder / f"{name}.{suffix}").unlink(missing_ok=True)
    except OSError as error:
        raise AstrayError(
            f"Cannot replace {error.filename}: {error.strerror}. Choose another --out."
        ) from None


# Text that has the mark already gets another, so that different texts stay different.
_FORMULA = re.compile(r"^(?=['\s]*[=+\-@\t\r])")


def write_csv(observations: pd.DataFrame, path: Path) -> None:
    """Write CSV with Arrow, which is far faster than pandas. Text that a spreadsheet would run gets a leading `'`."""
    from pyarrow import Table, csv  # type: ignore[import-untyped]

    texts = {
        str(name): column.map(_as_text, na_action="ignore").astype("category")
        for name, column in observations.select_dtypes("category").items()
        if len(column.cat.categories)
    }
    with replacing(path) as file:
        csv.write_csv(Table.from_pandas(observations.assign(**texts), preserve_index=False), file)


def _as_text(text: str) -> str:
    return printable(_FORMULA.sub("'", text))


def write_parquet(observations: pd.DataFrame, path: Path) -> None:
    with replacing(path) as file:
        observations.to_parquet(file, index=False)
