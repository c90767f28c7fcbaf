"""Small networks that `astray train` makes from scratch: where the shipped ones lie, and what none can do."""

from pathlib import Path

from astray.errors import unknown

FROM_SCRATCH = "from_scratch"
"""This is a field of such a network's config, and of its runs' identity, that says how it was trained."""
SHIPPED = ("planner", "control")
MOST_PREMISES = 26
CANNOT_WRITE = (
    "This small network only picks the next premise, and cannot write steps or solutions. "
    "Use measure, horizon or stepwise, without --protocol and --temperature, or another model."
)
ITS_PROBLEMS = (
    "It reads only generated problems of the domain apples, with no remedy. Use those, or another model."
)


def shipped(name: str) -> Path:
    """Return the folder of `ref:NAME`."""
    if name not in SHIPPED:
        raise unknown("reference network", name, SHIPPED)
    return Path(__file__).parents[2] / "networks" / name
