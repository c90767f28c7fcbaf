"""This module finds the rows of a graded file that are one problem, the independent unit of every interval."""

import pickle
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from astray.grading.problems import PosedProblem, problems_among
from astray.observations import SolutionObservation
from astray.task.problem import Problem


class Grouping(NamedTuple):
    """This says which rows are one problem, and so one independent unit of every interval."""

    units: list[int]
    """This is the unit of each index that `Units.index_of` gave."""
    reused_ids: list[str]
    """These ids name more than one problem."""

    def applied(self, seen: Sequence[SolutionObservation]) -> list[SolutionObservation]:
        return [row._replace(problem=self.units[row.problem]) for row in seen]


class Units:
    """This groups rows into problems.

    Twins with the same `id` are one problem, as are rows with no `id` and the same text.
    So are questions about one context. Different problems that share an `id` stay apart.
    """

    def __init__(self) -> None:
        self._indices: dict[int, int] = {}
        self._versions: dict[str, dict[int, bytes]] = {}
        """This maps each id to its versions, by their index. They are pickled, which takes far less memory."""
        self._contexts: dict[int, int] = {}
        self._links: set[tuple[int, int]] = set()

    def index_of(self, name: object, version: PosedProblem) -> int:
        """Number a row. Only `grouping` says which numbers are one unit, since a later row may show that."""
        problem, named = version.problem, name not in (None, "")
        key = hash((str(name), version.condition, problem) if named else problem)
        if key in self._indices:
            return self._indices[key]
        index = self._indices[key] = len(self._indices)
        if named:
            self._versions.setdefault(str(name), {})[index] = pickle.dumps(version)
        if isinstance(problem, Problem):
            first = self._contexts.setdefault(hash((problem.premises, problem.topic)), index)
            if first != index:
                self._links.add((first, index))
        return index

    def first_of(self, name: object, index: int) -> int:
        """Return the index of the first row with this id, or else `index`."""
        versions = self._versions.get(str(name), ()) if name is not None else ()
        return next(iter(versions), index)

    def grouping(self) -> Grouping:
        links = [(0, 0), *self._links]
        for versions in self._versions.values():
            indices = list(versions)
            firsts = problems_among([pickle.loads(version) for version in versions.values()])
            links += [(indices[first], index) for first, index in zip(firsts, indices, strict=True)]
        one, other = np.array(links).T
        graph = coo_array((np.ones(len(one)), (one, other)), shape=(len(self._indices),) * 2)
        units = connected_components(graph, directed=False)[1].tolist()
        reused = [name for name, indices in self._versions.items() if len({units[at] for at in indices}) > 1]
        return Grouping(units, reused)
