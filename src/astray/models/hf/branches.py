"""A request's candidates on the prefix tree: which are too improbable to follow, and what they score instead.

A branch holds the prunable candidates that leave the exact ones by the same token. That token's
probability comes with the exact scores at no cost, and bounds all that the branch holds.
"""

import math
from collections.abc import Iterator, Sequence
from functools import reduce
from typing import NamedTuple

from astray.models.base import PRUNED_PROBABILITY
from astray.models.hf.tokens import Encoded, Ids
from astray.models.hf.trie import TrieNode, score_at
from astray.models.prefixes import common_length


class LateBranch(NamedTuple):
    """This holds the nodes, depth first, of a branch that is followed after its tree has been run."""

    parent: TrieNode
    nodes: Sequence[TrieNode]


class Candidates:
    """This asks the tree for a request's exact scores and for the start of each branch, after its stem's `end`."""

    def __init__(self, request: Encoded, end: TrieNode) -> None:
        self._endings, self._end = request.endings, end
        self._branches = _branches_of(request)
        self._exact = sorted(set(range(len(self._endings))).difference(*self._branches.values()))
        self._places = {index: end.ask(self._endings[index]) for index in self._exact}
        self._starts = {prefix: end.ask(prefix) for prefix in self._branches}

    @property
    def waiting(self) -> int:
        """Return how many tokens it would take to follow every branch."""
        endings = [(len(prefix), self._endings[i]) for prefix, held in self._branches.items() for i in held]
        return len({ending[:end] for start, ending in endings for end in range(start, len(ending))})

    def follow_all(self) -> None:
        """Add every branch to the tree, before it is run."""
        for indices in self._branches.values():
            self._places |= {index: self._end.ask(self._endings[index]) for index in indices}

    def follow_likely(self) -> Iterator[LateBranch]:
        """Return the branches that cannot be pruned, after the tree is run."""
        pruned = self._pruned()
        for prefix, indices in self._branches.items():
            if indices[0] not in pruned:
                parent, token = self._starts[prefix][-1]
                first = TrieNode(token, parent.position + 1)
                for index in indices:
                    self._places[index] = self._starts[prefix] + first.ask(
                        self._endings[index][len(prefix) :]
                    )
                yield LateBranch(parent, [first, *first.descendants()])

    def scores(self) -> list[float]:
        scores = {index: score_at(places) for index, places in self._places.items()} | self._pruned()
        return [scores[index] for index in range(len(self._endings))]

    def _pruned(self) -> dict[int, float]:
        """Return the scores of the pruned candidates. Those of a branch share its probability, so it counts once.

        Branches are pruned from the least probable up, while each is less probable than the best exact
        candidate and all together hold at most `PRUNED_PROBABILITY`.
        """
        best = max(score_at(self._places[index]) for index in self._exact)
        pruned, total = dict[int, float](), 0.0
        for score, prefix in sorted((score_at(places), prefix) for prefix, places in self._starts.items()):
            total += math.exp(score)
            if not (total <= PRUNED_PROBABILITY and score < best):
                break
            pruned |= dict.fromkeys(self._branches[prefix], score - math.log(len(self._branches[prefix])))
        return pruned


def build_tree(requests: Sequence[Encoded]) -> tuple[TrieNode, list[Candidates]]:
    """Return the tree of requests with one opening, from the last token that all can take from its cache."""
    reused = min(request.reusable for request in requests)
    root = TrieNode(-1, reused - 1)
    asked = {each: Candidates(each, root.extend(each.stem[reused:])) for each in dict.fromkeys(requests)}
    return root, [asked[request] for request in requests]


def branch_passes(branches: Sequence[LateBranch], limit: int) -> Iterator[Sequence[LateBranch]]:
    """Group whole late branches into passes of at most `limit` tokens. A longer branch runs alone."""
    run, size = list[LateBranch](), 0
    for branch in branches:
        if run and size + len(branch.nodes) > limit:
            yield run
            run, size = [], 0
        run.append(branch)
        size += len(branch.nodes)
    if run:
        yield run


def _branches_of(request: Encoded) -> dict[Ids, list[int]]:
    """Return each branch's first tokens and the indices of its endings. A prunable group is never split."""
    endings, prunable = request.endings, {index for group in request.prunable for index in group}
    fed = [ending[:-1] for index, ending in enumerate(endings) if index not in prunable]
    # A prefix bounds the sum of its endings only if they differ.
    if not fed or len(set(endings)) < len(endings):
        return {}
    branches: dict[Ids, list[int]] = {}
    for group in request.prunable:
        common = reduce(lambda a, b: a[: common_length(a, b)], (endings[index] for index in group))
        known = max(common_length(common, each) for each in fed)
        if known < len(common):
            branches.setdefault(common[: known + 1], []).extend(group)
    return {prefix: indices for prefix, indices in branches.items() if prefix not in endings}
