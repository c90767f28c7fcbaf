"""The sentences of a reply in which steps are sought."""

import re
from collections.abc import Iterator
from itertools import chain, pairwise

from astray.models.thinking import is_inseparable
from astray.reading.graph import Graph
from astray.reading.markup import without_annotations
from astray.reading.steps.claims import ParsedSentence, parse_sentences
from astray.reading.visible import VisiblePart

_WHOLE_CLAUSES = re.compile(r".*(?:[.;!?\n]|(?<!\d),|, |= ?-?\d++ )", re.DOTALL)
_CONTINUED = re.compile(r"\n[ \n]{0,9}+(?==[^=>])")
_END = ParsedSentence([], None, False, set(), "")


def sentences_of(visible: VisiblePart, graph: Graph) -> Iterator[ParsedSentence]:
    """Return the parsed sentences of a reply in which steps are sought."""
    # Where thinking has no end mark, the end still gives the answer, but any step may be a thought.
    text = "" if is_inseparable(visible.source) else without_annotations(visible.text)
    if visible.truncated:
        # `than Judy` may have been about to become `than Judy's son`, and `has 1` to become `has 12`.
        whole = _WHOLE_CLAUSES.match(text)
        text = whole[0] if whole else ""
    return parse_sentences(_CONTINUED.sub(" ", text), graph.names)


def with_next(said: Iterator[ParsedSentence]) -> Iterator[tuple[ParsedSentence, ParsedSentence]]:
    """Pair each sentence with the one after it. The last is paired with an empty one."""
    return pairwise(chain(said, [_END]))
