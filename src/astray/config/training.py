"""The options of `train`."""

from astray.config.options import Amount, Count, Counts, Name, Option, Options, Whole, one_of
from astray.config.run import SEED, SIZE, PluginOptions, TemplateOptions
from astray.task.domains import DOMAINS
from astray.task.heuristics import HEURISTICS

_WEIGHT = Amount(zero=True)


def _phase(words: str, usual: int) -> Count:
    return Count(None, "N", f"{words}. Default: {usual} in 220, or 0 from a checkpoint.", Whole(0, SIZE.high))


class StepOptions(Options):
    panel = "Steps"
    steps = Option(220, "N", "Optimizer steps.", SIZE)
    link_steps = _phase("First steps, on links only", 50)
    short_steps = _phase("Next steps, on short branches", 60)
    near_steps = _phase("Next steps, with no far questions", 30)
    contexts = Option(2, "N", "Contexts a step, each with all its questions.", Whole(1, 1024))
    learning_rate = Option(1.5e-4, "RATE", "AdamW's highest rate.", Amount())
    save_every = Count(None, "N", "Steps between checkpoints. Default: a fifth of all.", SIZE)


class TrainOptions(PluginOptions, StepOptions, TemplateOptions):
    distances = Counts((1, 2), "D,D", "The distances taught, without a cue.", Whole(1, 20), several="commas")
    open_weight = Option(0.4, "W", "The weight of farther questions, which teach only the fork.", _WEIGHT)
    cue = Name(None, "NAME", "Add questions with this cue, such as overlap.", one_of("cue", HEURISTICS))
    cue_right = Option[tuple[float, ...]](
        (0.85,),
        "P[,P]",
        "How often the cue is on the right premise: at all cued distances, or each.",
        _WEIGHT,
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
    domain = Option("apples", "NAME", "apples or natural.", one_of("domain", DOMAINS))
    seed = Option(0, "S", "Decides the problems.", SEED)
