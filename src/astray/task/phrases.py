"""The words around a problem that every domain has, in English unless the domain gives its own."""

from typing import NamedTuple


class Phrases(NamedTuple):
    """These words stand around every problem. They are English unless the domain gives its own."""

    context: str = "Context:"
    question: str = "Question:"
    answer: str = "Answer:"
    first_step: str = "{given}\nWrite only the next step."
    """This asks for a step when none is forced.

    `{given}` shows the stated value as already written, since a model may take that value itself for "the first
    step".
    """
    next_step: str = "Write only the next step."
    ignore: str = "Some facts have nothing to do with the question. Ignore irrelevant facts."
    backward: str = "First search backward from the question, on one line."
    search: str = "Search:"
    search_link: str = " {subject} depends on {reference},"
    search_end: str = " and {subject} is given."
    search_first_step: str = "{given}\nSearch, and then write only the next step."
    search_next_step: str = "Search, and then write only the next step."

    def asking(self, *, first: bool, searches: bool) -> str:
        if searches:
            return self.search_first_step if first else self.search_next_step
        return self.first_step if first else self.next_step

    def asks_for_a_step(self, user: str) -> bool:
        return user.endswith((self.first_step, self.next_step, self.search_first_step, self.search_next_step))


ENGLISH = Phrases()
