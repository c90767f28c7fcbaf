"""The rewriting of GSM8K's test problems, checked without the rewriter's own rules."""

import json
import re
from collections import Counter

import pytest

from astray.gsm8k.distractors import word_twins
from astray.gsm8k.people import Ineligible
from astray.reading.solutions import read_solution

PRONOUNS = {"he", "she", "him", "his", "her", "hers"}
CONTRACTED = {"'ll": ("will",), "'s": ("is", "has"), "'d": ("would", "had")}


@pytest.fixture
def rewritten(outside_data):
    rows = [json.loads(line) for line in outside_data("gsm8k-test.jsonl").read_text("utf-8").splitlines()]

    def rewrite(seed, shift=0):
        found = []
        for index, row in enumerate(rows):
            answer = float(row["answer"].split("####")[1].replace(",", ""))
            try:
                found.append(
                    (row, word_twins(row["question"], row["answer"], answer, seed=seed, index=index + shift))
                )
            except Ineligible:
                continue
        return found

    return rewrite


def relative_in(twin):
    found = re.search(
        r"((?:[MD]\w+\.? )?[A-Z]\w+)'s (mother|father|son|neighbor)\b", twin.sentences[twin.distractor]
    )
    return found.groups()


def test_enough_are_eligible_whatever_the_seed_or_index(rewritten):
    rows = [row for row, _ in rewritten(0)]
    assert len(rows) >= 250
    assert [row for row, _ in rewritten(7, shift=3)] == rows


def test_no_word_is_damaged_and_no_sentence_cut(rewritten):
    for row, twins in rewritten(0):
        name = re.escape(relative_in(twins["overlap"])[0])
        expected = ""
        for token in re.findall(
            r"[A-Za-z]+(?:'[a-z]+)?|.", " ".join(row["question"].replace("’", "'").split())
        ):
            word, mark, ending = token.lower().partition("'")
            if word not in PRONOUNS:
                expected += re.escape(token)
            elif mark:
                expected += f"{name} (?:{'|'.join(CONTRACTED[mark + ending])})"
            else:
                forms = {"his": f"{name}'s", "hers": f"{name}'s", "her": f"{name}(?:'s)?"}
                expected += f"(?:{forms.get(word, name)}|{token}(?= own))"
        for twin in twins.values():
            kept = [sentence for place, sentence in enumerate(twin.sentences) if place != twin.distractor]
            assert re.fullmatch(expected, " ".join([*kept, twin.question]))
            assert not any(re.search(r"\b(?:Mr|Mrs|Ms|Dr)\.$", sentence) for sentence in kept)


@pytest.mark.parametrize("seed", range(3))
def test_twins_are_true_and_their_numbers_new(rewritten, seed):
    relatives = Counter()
    for row, twins in rewritten(seed):
        base, overlap, position, negative = (
            twins[name] for name in ("base", "overlap", "position", "negative")
        )
        assert position.distractor < base.distractor == overlap.distractor == negative.distractor
        assert position.sentences != base.sentences
        assert sorted(position.sentences) == sorted(base.sentences)
        assert negative.sentences[negative.distractor].count("n't ") == 1
        source = f"{row['question']} {row['answer']}"
        used = {float(number) for number in re.findall(r"\d*\.?\d+", f"{source} {source.replace(',', '')}")}
        for twin in twins.values():
            written = re.findall(r"\d*\.?\d+", twin.sentences[twin.distractor].replace(",", ""))
            assert twin.numbers == tuple(written) == base.numbers != ()
            assert used.isdisjoint(map(float, written))
        relative = relative_in(overlap)[1]
        assert not re.search(rf"\b{relative}s?\b", row["question"])
        relatives[relative] += 1
    assert len(relatives) == 4
    assert min(relatives.values()) > 0.18 * relatives.total()


@pytest.mark.parametrize("seed", range(3))
def test_no_gold_solution_is_flagged_but_a_use_of_the_distractor_is(rewritten, seed):
    for row, twins in rewritten(seed):
        for twin in twins.values():
            assert read_solution(row["answer"], "stop", twin).distracted is False
            assert read_solution(f"2 + {twin.numbers[0]} = 9\n{row['answer']}", "stop", twin).distracted
