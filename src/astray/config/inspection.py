"""The options of the commands that look into finished work: `explain` and `grade`."""

from astray.config.options import File, Name, Option, Options, Whole, one_of, path
from astray.config.run import SIZE, DeviceOptions, PluginOptions
from astray.errors import UsageError


def language_code(flag: str, value: object) -> str:
    """Accept a code that Babel has number formats for, such as `de`, `pt-BR` or `de_CH`."""
    from babel import Locale, UnknownLocaleError

    try:
        return str(Locale.parse(str(value).strip().replace("-", "_")))
    except (UnknownLocaleError, ValueError):
        raise UsageError(f"{flag} must be a language code such as de, ja or pt-BR, not {value!r}.") from None


class ExplainOptions(PluginOptions, DeviceOptions):
    n = Option(50, "N", "The run's first N problems.", SIZE, flag="-n")
    cells = Option(1, "K", "Pairs of a distance and a cue to intervene on, in each problem.", Whole(1, 1_000))
    model = Name(None, "SPEC", "Where the run's model is now, if it has moved.")


class GradeOptions(Options):
    problem_column = output_column = answer_column = finish_reason_column = model_column = thinking_column = (
        Name(None, "NAME", "Its name in the file. a.b is a field inside a field, and a.0 an item of a list.")
    )
    lists = Name(
        None,
        "KIND",
        "What a list of texts in the output column holds: lines of one reply, or replies.",
        one_of("kind of list", ("lines", "replies")),
    )
    requests = File(
        None, "FILE", "For a batch's output: its input file, or any rows with custom_id and problem.", path
    )
    language = Name(
        None,
        "CODE",
        "The language of the replies, such as de or ja, which says what 1.250 means.",
        language_code,
    )
