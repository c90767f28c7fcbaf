"""This module scores a call's requests as one prefix tree, so that each token is run once.

A branch holds the prunable candidates that leave the exact ones by the same token. That token's probability comes
with the exact scores at no cost, and bounds all that the branch holds. An improbable branch is not followed.
"""

import math
from collections.abc import Callable, Container, Iterator, Sequence
from dataclasses import dataclass, field
from functools import reduce
from typing import NamedTuple

import torch
from torch import Tensor
from transformers import PreTrainedModel

from astray.models.base import PRUNED_PROBABILITY, common_length
from astray.models.hf.attention import (
    BranchPass,
    KeysValues,
    KVStore,
    TreeCache,
    TreePass,
    ancestors_in_pass,
    run_pass,
    tree_attention,
)
from astray.models.hf.memory import capacity_for, out_of_memory, prefix_cached
from astray.models.hf.tokens import Encoded, EncodedPrompt, Ids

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


SOFTMAX_ROWS = 8
"""One softmax takes this many rows of logits, which is few enough to stay in the processor's cache."""
WORTH_A_PASS, WORTH_A_GPU_PASS = 48, 256
"""This is the fewest prunable tokens that repay a later pass, which has to fetch every weight again."""
KEPT_SHARE = 4
"""A tree's keys and values are kept for a later pass only if they take at most a quarter of the capacity."""
LAYER_TYPES = {"full_attention", "sliding_attention", "chunked_attention"}

Collect = Callable[[Sequence[TrieNode], Tensor, Sequence[KeysValues]], None]
"""This receives a pass's read nodes, their logits and, if asked for, the keys and values on the path to each."""


def why_no_tree(model: PreTrainedModel) -> str | None:
    """Return why this architecture cannot run a prefix tree, if that is plain without running it."""
    if set(getattr(model.config.get_text_config(), "layer_types", None) or ()) - LAYER_TYPES:
        return "it has recurrent or other special layers"
    return None if model.is_backend_compatible() else "its attention cannot be replaced"


class TreeScorer:
    """This scores requests as a prefix tree. It needs a model in which tokens interact only through attention."""

    name = "tree"

    def __init__(self, model: PreTrainedModel) -> None:
        if reason := why_no_tree(model):
            raise NotImplementedError(reason)
        self._model = model
        self.capacity = capacity_for(model)
        self.opening = prefix_cached(self._run_opening)
        self._spare: list[KVStore] = []
        # glibc keeps freed memory up to twice the largest block it has seen freed, if that is under 32 MiB.
        # Without this one, it hands each layer's activations back to the system and faults them in again.
        torch.empty(31 << 20, dtype=torch.uint8)

    def score(self, requests: Sequence[Encoded]) -> list[list[float]]:
        while True:
            try:
                return self._score(requests)
            except Exception as error:
                if not (out_of_memory(error) and self.shrink()):
                    raise

    def shrink(self) -> bool:
        """Use less memory from now on. Return False if the capacity cannot shrink further."""
        self._spare.clear()
        return self.capacity.shrink()

    def _score(self, requests: Sequence[Encoded]) -> list[list[float]]:
        rows: dict[int, list[float]] = {}
        for opening in dict.fromkeys(request.opening for request in requests):
            own = {index: request for index, request in enumerate(requests) if request.opening == opening}
            rows.update(zip(own, self._score_tree(list(own.values())), strict=True))
        return [rows[index] for index in range(len(requests))]

    def _score_tree(self, requests: Sequence[Encoded]) -> list[list[float]]:
        """Score requests with one opening. Their prunable branches wait for a later pass, if that pays."""
        root, asked = build_tree(requests)
        start = self.opening(requests[0].opening) if root.position >= 0 else []
        waiting = sum(each.waiting for each in dict.fromkeys(asked))
        size = sum(1 for _ in root.descendants())
        worth = WORTH_A_PASS if self._model.device.type == "cpu" else WORTH_A_GPU_PASS
        if waiting < worth or size * KEPT_SHARE > self.capacity.cached:
            # Branches are pruned all the same, so that a score does not depend on the rest of the call.
            for each in asked:
                each.follow_all()
            self._run(root, start, self._spare, _record_scores)
        else:
            first = root.position + 1
            kept = [[(keys[:, :, :first], values[:, :, :first]) for keys, values in start]] if start else []
            self._run(root, start, self._spare, _record_scores, kept=kept)
            self._follow(
                root, kept, [branch for each in dict.fromkeys(asked) for branch in each.follow_likely()]
            )
        return [each.scores() for each in asked]

    def _follow(self, root: TrieNode, kept: Sequence[KeysValues], branches: Sequence[LateBranch]) -> None:
        """Run branches that grow on the tree below `root`, whose keys and values are `kept`."""
        device, first = self._model.device, root.position + 1
        paths = paths_to(root, {branch.parent for branch in branches})
        before = [*range(first), *(node.position for node in root.descendants())]
        for run in branch_passes(branches, self.capacity.tokens):
            nodes = [node for branch in run for node in branch.nodes]
            above = torch.zeros(len(run), len(before), dtype=torch.bool)
            above[:, :first] = True
            for row, branch in zip(above, run, strict=True):
                row[first:][paths[branch.parent]] = True
            above = above.repeat_interleave(torch.tensor([len(branch.nodes) for branch in run]), dim=0)
            depths = torch.tensor(
                [node.position - branch.parent.position for branch in run for node in branch.nodes]
            )
            ancestors = torch.cat([above, ancestors_in_pass(depths)], dim=1).to(device)
            tokens = torch.tensor([[node.token for node in nodes]], device=device)
            positions = torch.tensor([*before, *(node.position for node in nodes)], device=device)
            memory = BranchPass(kept, positions, ancestors)
            with tree_attention(self._model):
                logits = run_pass(self._model, tokens, positions[None, len(before) :], memory).logits[0]
            _record_scores(nodes, logits, ())

    def prefill(self, prompts: Sequence[EncodedPrompt], shared: int) -> list[tuple[int, Tensor, KeysValues]]:
        """Run prompts that start with the same `shared` tokens of their opening.

        Return each one's index, its next logits, and a copy of its own keys and values.
        """
        start = self.opening(prompts[0].opening) if shared else []
        root = TrieNode(-1, shared - 1)
        ends = [root.extend(prompt.stem[shared:]) for prompt in prompts]
        for end in ends:
            end.read = True
        found: dict[TrieNode, tuple[Tensor, KeysValues]] = {}

        def keep(nodes: Sequence[TrieNode], logits: Tensor, copies: Sequence[KeysValues]) -> None:
            found.update(zip(nodes, zip(logits, copies, strict=True), strict=True))

        self._run(root, start, self._spare, keep, copying=True)
        return [(row, *found[end]) for row, end in enumerate(ends)]

    def _run_opening(self, opening: Ids) -> KeysValues:
        root = TrieNode(-1, -1)
        root.extend(opening)
        return self._run(root, [], [], _record_scores).layers

    def _run(
        self,
        root: TrieNode,
        start: KeysValues,
        spare: list[KVStore],
        take: Collect,
        *,
        copying: bool = False,
        kept: list[KeysValues] | None = None,
    ) -> TreeCache:
        """Walk the tree below `root`. Each pass's keys and values are added to `kept`, if that is given."""
        runs = list(passes(root, self.capacity.tokens))
        slots = max(nodes[0].position + len(nodes) for nodes in runs)
        cache = TreeCache(start, root.position + 1, slots, spare)
        with tree_attention(self._model):
            for nodes in runs:
                if kept is not None:
                    kept.append([])
                self._forward(nodes, cache, take, copying, kept[-1] if kept else None)
        return cache

    def _forward(
        self,
        nodes: Sequence[TrieNode],
        cache: TreeCache,
        take: Collect,
        copying: bool,
        kept: KeysValues | None,
    ) -> None:
        device = self._model.device
        read = [index for index, node in enumerate(nodes) if node.read]
        tokens = torch.tensor([[node.token for node in nodes]], device=device)
        positions = torch.tensor([node.position for node in nodes], device=device)
        memory = TreePass(cache, positions, read if copying else (), kept)
        # `read` is a list, because the last layer may be on another device.
        logits = run_pass(self._model, tokens, positions[None], memory, logits_to_keep=read).logits[0]
        if len(logits) != len(read):
            raise NotImplementedError("it cannot limit its logits to chosen positions")
        take([nodes[index] for index in read], logits, memory.copies)


def _record_scores(nodes: Sequence[TrieNode], logits: Tensor, _: Sequence[KeysValues]) -> None:
    """Store in each node the log-probabilities that it asks for, with one transfer from the GPU."""
    if not nodes:
        return
    most = max(len(node.next_scores) for node in nodes)
    asked = [[*node.next_scores, *[0] * (most - len(node.next_scores))] for node in nodes]
    parts = zip(
        logits.split(SOFTMAX_ROWS), torch.tensor(asked).to(logits.device).split(SOFTMAX_ROWS), strict=True
    )
    scores = torch.cat([rows.float().log_softmax(-1).gather(1, tokens) for rows, tokens in parts])
    for node, row in zip(nodes, scores.tolist(), strict=True):
        node.next_scores.update(zip(list(node.next_scores), row, strict=False))
