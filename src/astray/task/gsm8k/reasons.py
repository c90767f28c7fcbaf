"""Why a problem is left out. Users see these words, with a count of each."""

FORM = "not statements followed by one question"
NO_PERSON = "no named person"
OTHER_NAMES = "more than one name"
NOT_ASKED = "the question is not about the person"
PRONOUN = "a pronoun is ambiguous"
SHARED = "another person could change the answer"
NO_SENTENCE = "no sentence can be copied as a distractor"
NO_PLACE = "no safe place for a distractor"


class Ineligible(Exception):
    """The problem cannot be rewritten safely. The message is one of this module's reasons."""
