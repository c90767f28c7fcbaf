"""The prefix tree of a call's tokens, cut into forward passes."""

import math
from collections.abc import Container, Iterator, Sequence
from dataclasses import dataclass, field

from astray.models.hf.tokens import Ids

Places = list[tuple["TrieNode", int]]
"""This says where the score of each token of a text will be: the node before the token, and the token."""


@dataclass(slots=True, eq=False)
class TrieNode:
    """This is a token to feed to the model."""

    token: int
    position: int
    children: dict[int, "TrieNode"] = field(default_factory=dict)
    read: bool = False
    """This says whether the logits after it are needed."""
    next_scores: dict[int, float] = field(default_factory=dict)
    """This holds the log-probability of each next token that is asked for. Scoring fills in the values."""

    def extend(self, tokens: Ids) -> "TrieNode":
        """Return the node that these tokens lead to, added if it is new."""
        node = self
        for token in tokens:
            if token not in node.children:
                node.children[token] = TrieNode(token, node.position + 1)
            node = node.children[token]
        return node

    def ask(self, ending: Ids) -> Places:
        """Ask for each token's score, and return where it will be. The last token need not be fed."""
        nodes = [self]
        for token in ending[:-1]:
            nodes.append(nodes[-1].extend((token,)))
        places = list(zip(nodes, ending, strict=True))
        for node, token in places:
            node.read = True
            node.next_scores[token] = float("nan")
        return places

    def descendants(self) -> Iterator["TrieNode"]:
        """Return the nodes below, depth first, so a node's ancestor at a position is the last earlier node there."""
        stack = list(reversed(self.children.values()))
        while stack:
            node = stack.pop()
            yield node
            stack.extend(reversed(node.children.values()))


def score_at(places: Places) -> float:
    return sum(node.next_scores[token] for node, token in places)


def paths_to(root: TrieNode, wanted: Container[TrieNode]) -> dict[TrieNode, list[int]]:
    """For each wanted node, return the depth-first indices of the nodes from `root` down to it, `root` left out."""
    paths, path = {}, list[int]()
    for index, node in enumerate(root.descendants()):
        path[node.position - root.position - 1 :] = [index]
        if node in wanted:
            paths[node] = path.copy()
    return paths


def passes(root: TrieNode, limit: int) -> Iterator[Sequence[TrieNode]]:
    """Return the nodes below `root`, depth first, in even runs of at most `limit`.

    Outside itself, such a run depends only on the ancestors of its first node. So only one path of keys and
    values is ever kept, no token is run twice, and finished branches cost no attention.
    """
    nodes = list(root.descendants())
    count = math.ceil(len(nodes) / limit)
    for index in range(count):
        yield nodes[index * len(nodes) // count : (index + 1) * len(nodes) // count]
