"""Changes to the prompt that may help a model resist the cues."""

from dataclasses import dataclass

NO_REMEDY = "none"


@dataclass(frozen=True)
class Remedy:
    """A remedy is a change to the prompt that may help a model to resist the cues."""

    advice: str = ""
    """This field of `Phrases` follows the instruction."""
    question_first: bool = False
    searches: bool = False
    """Answers open with a search from the goal. The model writes its own: a forced one would name the path."""


REMEDIES = {
    NO_REMEDY: Remedy(),
    "question-first": Remedy(question_first=True),
    "ignore-irrelevant": Remedy(advice="ignore"),
    "backward": Remedy(advice="backward", searches=True),
}
