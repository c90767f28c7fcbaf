"""Changes to the prompt that may help a model resist the cues."""

from dataclasses import dataclass

NO_REMEDY = "none"


@dataclass(frozen=True)
class Remedy:
    advice: str = ""
    """Follows the instruction."""
    question_first: bool = False
    searches: bool = False
    """Answers open with a search from the goal. The model writes its own: a forced one would name the path."""


REMEDIES = {
    NO_REMEDY: Remedy(),
    "question-first": Remedy(question_first=True),
    "ignore-irrelevant": Remedy(
        advice="Some facts have nothing to do with the question. Ignore irrelevant facts."
    ),
    "backward": Remedy(advice="First search backward from the question, on one line.", searches=True),
}
