"""A reply's sentences, each reduced to its names and its shape."""

import re
from functools import lru_cache
from typing import NamedTuple

from astray.models.thinking import is_inseparable
from astray.reading.markup import plain_text
from astray.reading.name_finder import in_latin_marks, names_of
from astray.reading.splitting import split_sentences
from astray.reading.visible import VisiblePart
from astray.task.domains import topic_named
from astray.task.problem import Problem

NAME = "\ufffc"
"""This character stands for a name in a shape."""
_NAME_FIELD = re.compile(r"\{(?:subject|reference|goal|rival|name)\}")
_FIELD = re.compile(r"\{\w+\}")
_VALUE = "\ufffd"


class SentenceShape(NamedTuple):
    """This is a sentence that is reduced to its names and the words around them."""

    shape: str
    """These are its words in lowercase, with `NAME` for each name."""
    names: list[str]

    @property
    def gaps(self) -> list[str]:
        """Return the words before each name, and last those after all."""
        return self.shape.split(NAME)


def sentences_in(visible: VisiblePart, problem: Problem) -> list[SentenceShape]:
    """Return the shapes of a reply's sentences, up to any problem of the model's own.

    Questions, a remedy's search and a last sentence that was cut off are left out.
    """
    text = "" if is_inseparable(visible.source) else in_latin_marks(visible.text).replace(NAME, "")
    domain = topic_named(problem.topic)
    heading = _normal(in_latin_marks(domain.words.context))
    search = _normal(in_latin_marks(domain.words.search)) + ":"
    conclusion = shapes_of(domain.conclusion)[0]
    sentences: list[SentenceShape] = []
    concluded = False
    for words, mark, _ in split_sentences(text, at_semicolons=True):
        sentence = _sentence(words, problem)
        if concluded and sentence.shape.startswith(heading):
            break
        concluded |= bool(conclusion.search(sentence.shape))
        if (
            sentence.shape
            and not sentence.shape.startswith(search)
            and mark != "?"
            and (mark or not visible.truncated)
        ):
            sentences.append(sentence)
    return sentences


def _sentence(words: str, problem: Problem) -> SentenceShape:
    parts, names, end = [], [], 0
    for name, start, after in names_of(problem).found_in(words):
        parts.append(words[end:start])
        names.append(name)
        end = after
    return SentenceShape(_normal(NAME.join([*parts, words[end:]])), names)


def _normal(words: str) -> str:
    return " ".join(words.lower().split()).strip('"“”`,:() ')


@lru_cache(maxsize=256)
def shapes_of(template: str) -> list[re.Pattern[str]]:
    """Return, for each sentence of a template, a pattern that its shape matches. A field that is no name is a group."""
    masked = in_latin_marks(_FIELD.sub(_VALUE, _NAME_FIELD.sub(NAME, template)))
    sentences = split_sentences(masked, at_semicolons=True)
    shapes = filter(None, (_normal(plain_text(sentence.words)) for sentence in sentences))
    return [
        re.compile(re.escape(shape).replace(_VALUE, "(.{1,4000})").replace(r"\ ", ":? ")) for shape in shapes
    ]
