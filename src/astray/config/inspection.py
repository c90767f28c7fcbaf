"""The options of the commands that look into finished work: `explain` and `grade`."""

from astray.config.options import Name, Option, Options, Whole
from astray.config.run import SIZE, DeviceOptions, PluginOptions


class ExplainOptions(PluginOptions, DeviceOptions):
    n = Option(50, "N", "The run's first N problems.", SIZE, flag="-n")
    cells = Option(1, "K", "Pairs of a distance and a cue to intervene on, in each problem.", Whole(1, 1_000))
    model = Name(None, "SPEC", "Where the run's model is now, if it has moved.")


class GradeOptions(Options):
    problem_column = output_column = answer_column = finish_reason_column = Name(
        None, "NAME", "Its name in the file. a.b is a field inside a field."
    )
