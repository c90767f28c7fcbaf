"""Which rows of a graded file belong to one problem, the independent unit of every interval."""

from collections.abc import Sequence

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from astray.observations import Solved
from astray.task.problem import Problem
from astray.task.words import WordProblem


class Units:
    """Rows with the same `id`, or else the same text, are one problem. So are questions about one context."""

    def __init__(self) -> None:
        self._named: dict[int, int] = {}
        self._contexts: dict[int, int] = {}
        self._links: set[tuple[int, int]] = set()

    def index_of(self, name: object, problem: Problem | WordProblem) -> int:
        """Provisional until `joined`, since a later row may show two to be one."""
        index = self._named.setdefault(hash(problem if name in (None, "") else str(name)), len(self._named))
        if isinstance(problem, Problem):
            first = self._contexts.setdefault(hash((problem.premises, problem.topic)), index)
            if first != index:
                self._links.add((first, index))
        return index

    def joined(self, seen: Sequence[Solved]) -> Sequence[Solved]:
        if not self._links:
            return seen
        one, other = np.array(list(self._links)).T
        graph = coo_array((np.ones(len(one)), (one, other)), shape=(len(self._named),) * 2)
        units = connected_components(graph, directed=False)[1].tolist()
        return [row._replace(problem=units[row.problem]) for row in seen]
