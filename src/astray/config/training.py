"""The options of `train`."""

from astray.config.options import Amount, Between, Count, Counts, Name, Option, Options, Whole, one_of
from astray.config.run import SEED, SIZE, PluginOptions, TemplateOptions
from astray.task.domains import DOMAIN_HELP, DOMAINS
from astray.task.heuristics import HEURISTICS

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
