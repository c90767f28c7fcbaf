"""Figures published by Aoki et al., "First Heuristic Then Rational" (arXiv 2406.16078)."""

import numpy as np

from astray.analysis.estimates import Estimate, proportion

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
    """The ratio by model, condition and distance. The intervals are ours."""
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
