"""These are the options of `explain`, `grade` and `train`.

They stand here, and not with those commands, so that `--help` can list them without importing torch.
"""

from astray.errors import UsageError
from astray.options.declaring import (
    Amount,
    Between,
    Count,
    Counts,
    File,
    Name,
    Option,
    Options,
    Whole,
    one_of,
    path,
)
from astray.options.run import SEED, SIZE, DeviceOptions, PluginOptions, TemplateOptions
from astray.task.domains import DOMAIN_HELP, DOMAINS
from astray.task.heuristics import HEURISTICS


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


NEW = "new"
"""The user gives this in place of a model to train a new network."""
NETWORK_STEPS = 3000
_WEIGHT = Amount(zero=True)
_SHARE = Between(0, 1, "0.9")


def _phase(words: str, usual: int) -> Count:
    return Count(None, "N", f"{words}. Default: {usual} in 220, or 0 from a checkpoint.", Whole(0, SIZE.high))


class SharedOptions(Options):
    panel = "Any training"
    steps = Option(220, "N", f"Optimizer steps. A new network takes {NETWORK_STEPS:,} by default.", SIZE)
    save_every = Count(None, "N", "Steps between checkpoints. Default: a fifth of all.", SIZE)
    seed = Option(0, "S", "Decides the problems, and a new network's first weights.", SEED)


class NetworkOptions(Options):
    panel = "A new network"
    layers = Option(4, "N", "Its depth.", Whole(2, 12))
    reliability = Option(0.9, "P", "How often overlap points the right way. 0.5 tells nothing.", _SHARE)
    helper = Option(1.0, "W", "The weight of the loss that teaches each layer one hop. 0 is none.", _WEIGHT)


class StepOptions(Options):
    panel = "Steps of fine-tuning"
    link_steps = _phase("First steps, on links only", 50)
    short_steps = _phase("Next steps, on short branches", 60)
    near_steps = _phase("Next steps, with no far questions", 30)
    contexts = Option(2, "N", "Contexts a step, each with all its questions.", Whole(1, 1024))
    learning_rate = Option(1.5e-4, "RATE", "AdamW's highest rate.", Amount())


class TrainOptions(PluginOptions, StepOptions, TemplateOptions, NetworkOptions, SharedOptions):
    panel = "Lessons of fine-tuning"
    distances = Counts((1, 2), "D,D", "The distances taught, without a cue.", Whole(1, 20), several="commas")
    open_weight = Option(0.4, "W", "The weight of farther questions, which teach only the fork.", _WEIGHT)
    cue = Name(None, "NAME", "Add questions with this cue, such as overlap.", one_of("cue", HEURISTICS))
    cue_right = Option[tuple[float, ...]](
        (0.85,),
        "P[,P]",
        "How often the cue is on the right premise: at all cued distances, or each.",
        _SHARE,
        several="commas",
    )
    # At distance 1 the right premise is the goal's own, and a cue on it would rename the goal.
    cued = Counts(
        (),
        "D,D",
        "Each cued question's distance. Default: those taught, from 2.",
        Whole(2, 20),
        several="commas",
    )
    domain = Option("apples", "NAME", DOMAIN_HELP, one_of("domain", DOMAINS))
