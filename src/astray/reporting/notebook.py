"""A report as a notebook shows it."""

import base64
from collections.abc import Sequence
from html import escape
from pathlib import Path

from astray.reporting.content import Section
from astray.reporting.rendering import files_of


def in_a_notebook(answer: str, sections: Sequence[Section], page: Path) -> str:
    """Return the answer and the main figure, as HTML."""
    parts = [f'<pre style="white-space: pre-wrap">{escape(answer)}</pre>']
    drawn = [one for one in sections if one.pictures]
    if drawn:
        section = next((one for one in drawn if one.overview), drawn[0])
        picture = section.pictures[0]
        image = base64.b64encode(files_of(picture, section, ["png"])["png"]).decode()
        source = f'src="data:image/png;base64,{image}" alt="{escape(picture.caption)}"'
        parts += [
            f'<img {source} style="width: 100%; max-width: 52rem">',
            f"<p>{escape(picture.caption)}</p>",
        ]
    parts.append(f"<p>The whole report: <code>{escape(str(page))}</code></p>")
    # MathJax would set the text between two dollar signs as mathematics.
    return f'<div class="tex2jax_ignore mathjax_ignore">{"".join(parts)}</div>'
