"""Okabe and Ito's colours, which are safe for colour-blind readers, two greys, and a colour for each model."""

import colorsys
import itertools
from collections.abc import Iterator, Sequence

from matplotlib.colors import to_hex

ORANGE = "#E69F00"
SKY = "#56B4E9"
GREEN = "#009E73"
BLUE = "#0072B2"
VERMILION = "#D55E00"
PURPLE = "#CC79A7"
BLACK = "#000000"
GREY = "#555555"
GUIDE = "#888888"
"""This is for the lines that mark zero, chance or a threshold."""
CAUTION = "#8A4B00"
SERIES = (BLUE, VERMILION, GREEN, ORANGE, PURPLE, SKY)
"""These are for one model after another."""
_FURTHER = (BLACK, "#882255", "#999933", "#332288", "#8C510A", "#44AA99")
"""These follow them. Four are from Paul Tol's muted scheme."""
_MARKERS = "osDPXph"
"""None is a triangle, since an arrowhead marks a bound."""
_HUE_STEP, _LIGHTNESS_STEP, _SATURATION_STEP = 0.618034, 0.414214, 0.732051
"""No multiple of these is near a whole number soon, so each further colour falls between the earlier ones."""


def series(count: int) -> list[str]:
    """Return so many different colours. Asking for more does not change the first ones."""
    found: dict[str, None] = {}
    candidates = itertools.chain(SERIES, _FURTHER, _computed_colours())
    while len(found) < count:
        found[next(candidates).upper()] = None
    return list(found)


def _computed_colours() -> Iterator[str]:
    for step in itertools.count(1):
        lightness = 0.3 + 0.35 * (step * _LIGHTNESS_STEP % 1)
        saturation = 0.5 + 0.4 * (step * _SATURATION_STEP % 1)
        yield to_hex(colorsys.hls_to_rgb(step * _HUE_STEP % 1, lightness, saturation))


def model_styles(names: Sequence[str]) -> dict[str, tuple[str, str]]:
    """Return each model's colour and marker. Figures agree on them if they give the same names in the same order."""
    return dict(zip(names, zip(series(len(names)), itertools.cycle(_MARKERS)), strict=True))
