"""Changes to the prompt that may help a model resist the cues."""

from dataclasses import dataclass

NO_REMEDY = "none"


@dataclass(frozen=True)
class Remedy:
    advice: str = ""
    """The field of `Phrases` that follows the instruction."""
    question_first: bool = False
    searches: bool = False
    """Answers open with a search from the goal. The model writes its own: a forced one would name the path."""


REMEDIES = {
    NO_REMEDY: Remedy(),
    "question-first": Remedy(question_first=True),
    "ignore-irrelevant": Remedy(advice="ignore"),
    "backward": Remedy(advice="backward", searches=True),
}
