"""Figures published by Aoki et al., "First Heuristic Then Rational" (arXiv 2406.16078)."""

from collections.abc import Sequence

import numpy as np

from astray.stats.estimates import Estimate, proportion

CREDIT = "Aoki et al., “First Heuristic Then Rational” (arXiv 2406.16078)"

# The counts behind Figure 3, from the authors' repository (ao1neko/Heuristic-and-Rational-Reasoning):
# distractor picks and right picks, of 300, at distances 4, 3 and 2. `base` is what they call
# `neutral`. It is not in the paper, and that it means "no cue" is our reading.
_FIGURE_3 = {
    "PaLM2": {
        "base": [(38, 34), (95, 156), (41, 254)],
        "overlap": [(105, 19), (146, 86), (107, 120)],
        "position": [(48, 28), (73, 165), (17, 269)],
    },
    "Llama2-13B": {
        "overlap": [(174, 28), (189, 23), (168, 25)],
        "position": [(66, 53), (68, 99), (48, 115)],
    },
    "GPT-3.5": {
        "base": [(79, 49), (135, 155), (114, 170)],
        "overlap": [(104, 107), (105, 148), (92, 167)],
        "position": [(73, 47), (187, 107), (154, 136)],
    },
    "GPT-4": {
        "base": [(85, 193), (22, 271), (2, 297)],
        "overlap": [(101, 143), (63, 197), (22, 253)],
        "position": [(69, 218), (11, 286), (0, 299)],
    },
}


def figure_3() -> dict[str, dict[str, dict[int, Estimate | None]]]:
    """Return the published ratio by model, condition and distance. The intervals are ours."""
    return {
        model: {
            condition: {
                distance: proportion(np.repeat([1.0, 0.0], picks), np.ones(sum(picks)))
                for distance, picks in zip((4, 3, 2), counts, strict=True)
            }
            for condition, counts in conditions.items()
        }
        for model, conditions in _FIGURE_3.items()
    }


MODELS = ("PaLM2", "Llama2", "GPT-3.5", "GPT-4")
_ALL, _CUES = ("base", "overlap", "position", "negative"), ("overlap", "position", "negative")

# Per cent, as printed. The paper counts a distractor as picked when the solution mentions it.
_PRINTED: dict[tuple[str, str], tuple[str, tuple[str, ...], list[tuple[float, ...]]]] = {
    ("gsm8k", "mentioned"): (
        "Table 1",
        _ALL,
        [
            (18.4, 57.9, 19.7, 17.1),
            (43.2, 69.7, 50.0, 14.5),
            (35.5, 67.1, 36.8, 22.4),
            (21.1, 35.5, 22.4, 21.1),
        ],
    ),
    ("chain", "mentioned"): (
        "Table 1",
        _ALL,
        [(10.3, 42.3, 12.0, 4.3), (32.6, 67.7, 33.0, 41.7), (21.0, 15.0, 49.0, 0.0), (0.0, 0.01, 0.0, 0.0)],
    ),
    ("gsm8k", "accuracy"): (
        "Table 6",
        _ALL,
        [
            (64.5, 59.2, 60.5, 71.1),
            (30.3, 34.2, 30.3, 27.6),
            (81.6, 64.5, 81.6, 82.9),
            (85.5, 84.2, 82.9, 92.1),
        ],
    ),
    ("chain", "accuracy"): (
        "Table 7",
        _ALL,
        [
            (60.0, 58.7, 77.0, 80.7),
            (21.3, 14.3, 22.3, 20.0),
            (84.6, 87.3, 87.6, 82.9),
            (98.7, 94.0, 98.0, 99.7),
        ],
    ),
    ("shots", "mentioned"): (
        "Table 8",
        _CUES,
        [(41.0, 14.0, 5.7), (82.0, 93.3, 28.0), (11.7, 35.0, 0.0), (0.0, 0.0, 0.0)],
    ),
}


Shares = dict[str, dict[str, float]]
"""These are shares by model and condition."""


def _shares(conditions: Sequence[str], rows: Sequence[Sequence[float]]) -> Shares:
    return {
        model: {condition: per_cent / 100 for condition, per_cent in zip(conditions, row, strict=True)}
        for model, row in zip(MODELS, rows, strict=True)
    }


_TABLES = {key: (name, _shares(conditions, rows)) for key, (name, conditions, rows) in _PRINTED.items()}
"""For an experiment and a measure, this has the name of the paper's table and its shares."""


def published_table(experiment: str, measure: str) -> tuple[str, Shares]:
    """Return the name and the shares of the paper's table. Both are empty if the paper has none."""
    return _TABLES.get((experiment, measure), ("", {}))
