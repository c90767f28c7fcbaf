import re
from collections import Counter

import pytest
from hypothesis import given
from hypothesis import strategies as st

from astray.gsm8k.distractors import word_twins
from astray.gsm8k.lexicon import numbers_in
from astray.gsm8k.people import (
    FORM,
    NO_PERSON,
    NO_PLACE,
    NO_SENTENCE,
    NOT_ASKED,
    OTHER_NAMES,
    PRONOUN,
    SHARED,
    Ineligible,
)

REASONS = (FORM, NO_PERSON, NO_PLACE, NO_SENTENCE, NOT_ASKED, OTHER_NAMES, PRONOUN, SHARED)
PENS = "Mary has 11 pens. Mary buys 3 more pens. How many pens does Mary have now?"
ASK = "How many pens does Mary have?"


def twins_of(question, solution="14", seed=0, index=0):
    return word_twins(question, solution, 14, seed=seed, index=index)


def added(problem):
    return problem.sentences[problem.distractor]


def kept(problem):
    return [sentence for place, sentence in enumerate(problem.sentences) if place != problem.distractor]


@given(st.integers(0, 999), st.integers(0, 999))
def test_twins_differ_only_in_the_cue(seed, index):
    base, overlap, position, negative = twins_of(PENS, seed=seed, index=index).values()
    who, verb, rest = added(base).split(" ", 2)
    for twin in (base, overlap, position, negative):
        assert " ".join([*kept(twin), twin.question]) == PENS
        assert (twin.answer, twin.numbers) == (14, tuple(re.findall(r"\d+", added(twin))))
    assert who != "Mary"
    assert re.fullmatch(rf"Mary's (mother|father|son|neighbor) {verb} {rest}", added(overlap))
    assert added(position) == added(base)
    assert added(negative) == f"{who} doesn't {'have' if verb == 'has' else 'buy'} {rest}"
    assert position.distractor < base.distractor == overlap.distractor == negative.distractor
    assert set(base.numbers).isdisjoint({"11", "3", "14", "8", "33"})


def test_the_seed_decides_the_draw():
    assert twins_of(PENS, seed=3) == twins_of(PENS, seed=3)
    assert len({twins_of(PENS, seed=seed)["base"] for seed in range(20)}) > 10


def test_relatives_are_balanced_and_never_already_spoken_of():
    def relatives(question):
        return Counter(added(twins_of(question, index=index)["overlap"]).split()[1] for index in range(40))

    assert relatives(PENS) == {"mother": 10, "father": 10, "son": 10, "neighbor": 10}
    assert set(relatives(f"Mary has 9 pens. Mary shows a pen to Mary's mom. {ASK}")) == {
        "father",
        "son",
        "neighbor",
    }


@pytest.mark.parametrize(
    ("sentence", "rewritten"),
    [
        ("She counts the sheep and her other herbs.", "Mary counts the sheep and Mary's other herbs."),
        ("The shop gives her 5 pens.", "The shop gives Mary 5 pens."),
        ("She gives her 2 goats a pen.", "Mary gives Mary's 2 goats a pen."),
        ("Her pens are dear to her.", "Mary's pens are dear to Mary."),
        ("It is time for her to go.", "It is time for Mary to go."),
        ("She buys herself a pen that is hers.", "Mary buys herself a pen that is Mary's."),
        ("She’s going on her own, and she'll walk.", "Mary is going on her own, and Mary will walk."),
        ("She's been out, and she'd like tea.", "Mary has been out, and Mary would like tea."),
        ("A pen costs $2.5 at 9 a.m. Monday.", "A pen costs $2.5 at 9 a.m. Monday."),
    ],
)
def test_pronouns_are_resolved_with_grammar_intact(sentence, rewritten):
    assert kept(twins_of(f"Mary has 11 pens. {sentence} {ASK}")["base"]) == ["Mary has 11 pens.", rewritten]


def test_a_title_stays_with_its_name():
    twins = twins_of("Mr. Okoro has 11 pens. He drops his hat. How many pens does Mr. Okoro have?")
    assert kept(twins["base"]) == ["Mr. Okoro has 11 pens.", "Mr. Okoro drops Mr. Okoro's hat."]
    assert twins["base"].question == "How many pens does Mr. Okoro have?"
    assert added(twins["overlap"]).startswith("Mr. Okoro's mother has ")


def test_a_name_is_matched_whole():
    twins = twins_of("Annabelle has 11 pens. How many pens does she have?")
    assert twins["base"].question == "How many pens does Annabelle have?"


@pytest.mark.parametrize(
    ("sentence", "negation"),
    [
        ("Mary bought 40 pens and then went home.", r"\w+ didn't buy \d+ pens\."),
        ("Mary has collected 40 pens.", r"\w+ hasn't collected \d+ pens\."),
        ("Mary has to carry 40 pens.", r"\w+ doesn't have to carry \d+ pens\."),
        ("Mary can make four pens an hour.", r"\w+ can't make \d+ pens an hour\."),
        ("Mary also pays $2.50 for a pen.", r"\w+ doesn't pay \$\d\.\d[1-9] for a pen\."),
        ("Mary owns 12,000 pens.", r"\w+ doesn't own \d\d?,000 pens\."),
        ("Mary makes $2,000.00 a month.", r"\w+ doesn't make \$\d,\d00 a month\."),
        ("Mary keeps 40 pens in her desk.", r"(\w+) doesn't keep \d+ pens in \1's desk\."),
        ("Mary buys an 80-page pad.", r"\w+ doesn't buy (an 8\d|a [^8]\d)-page pad\."),
        ("It takes Mary 40 days to empty a pen.", r"It doesn't take \w+ \d+ days to empty a pen\."),
    ],
)
def test_the_distractor_is_negated_grammatically(sentence, negation):
    for seed in range(10):
        twin = twins_of(f"{sentence} {ASK}", seed=seed)["negative"]
        assert re.fullmatch(negation, added(twin))
        assert all(re.fullmatch(r"\d+(\.\d+)?", number) for number in twin.numbers)


@pytest.mark.parametrize(
    ("question", "reason"),
    [
        ("", FORM),
        (ASK, FORM),
        (f"Mary has 11 pens. Are they red? {ASK}", FORM),
        ("Mary has 11 pens. " * 200 + ASK, FORM),
        ("A box has 11 pens. How many pens are in the box?", NO_PERSON),
        ("Timber costs $11. How much does the timber cost?", NO_PERSON),
        (f"Mary has 11 pens. Zorblat takes 3 pens. {ASK}", OTHER_NAMES),
        (f"Mary has 11 pens. Mary gives June 3 pens. {ASK}", OTHER_NAMES),
        ("Mary has 11 pens. If Mary buys 3 pens, how many pens are there?", NOT_ASKED),
        (f"Mary has 11 pens. Her sister has 2 pens. She buys 3 pens. {ASK}", PRONOUN),
        (f"Mary has 11 pens. A zookeeper buys 2 pens. She buys 3 pens. {ASK}", PRONOUN),
        (f"Mary has 11 pens. He buys 3 pens. {ASK}", PRONOUN),
        (f"Mary has 11 pens. The shop gave her pens. {ASK}", PRONOUN),
        ("Mary has 11 pens. How many pens does Mary's family have?", SHARED),
        ("Mary has 11 pens. How many pens do Mary and her friends have?", SHARED),
        (f"Mary has 11 pens. Mary's aunt bought 3 pens. {ASK}", SHARED),
        (f"There are 20 pens. Mary takes 3 of the pens. {ASK}", NO_SENTENCE),
        (f"There are 20 pens. Mary buys 3 on Monday. {ASK}", NO_SENTENCE),
        ("A jar has 20 figs. Mary eats 3 figs. How many figs does Mary have left?", NO_SENTENCE),
        (
            "There are 9 fish in her pond. Mary buys 3 fish. How many fish does she have?",
            NO_SENTENCE,
        ),
        ("Mary buys 3 pens. They cost $2 each. How much does Mary pay for them?", NO_PLACE),
    ],
)
def test_what_cannot_be_rewritten_safely_is_left_out(question, reason):
    with pytest.raises(Ineligible) as error:
        twins_of(question)
    assert str(error.value) == reason


def test_a_distractor_never_captures_the_next_sentence():
    question = "Mary buys 3 pens. They cost $2 each. How much does Mary pay?"
    assert {twins_of(question, seed=seed)["base"].distractor for seed in range(20)} == {2}


def test_numbers_of_the_solution_are_avoided_in_digits_and_words():
    question = f"Mary has 40 pens. {ASK}"
    free = {twins_of(question, "40 and 2", seed)["base"].numbers[0] for seed in range(30)}
    assert {"39", "41"} <= free
    solution = "40 and 2 make thirty-nine, or <<1*41=41>>"
    assert {"39", "41"}.isdisjoint(
        twins_of(question, solution, seed)["base"].numbers[0] for seed in range(30)
    )


def test_numbers_are_read_in_every_spelling():
    assert {1250, 0.5, 340, 36, 2000, 20} <= numbers_in(
        "1,250; .5; three hundred and forty; 3 dozen; two thousand; the twentieth"
    )


@given(st.lists(st.sampled_from(f"{PENS} she her 's and , to $4.50 1,000 0 If It takes the %".split())))
def test_any_text_is_rewritten_or_refused(words):
    try:
        twins = twins_of(f"Mary has {' '.join(words)}. {ASK}")
    except Ineligible as error:
        assert str(error) in REASONS  # noqa: PT017
    else:
        assert twins["base"].numbers
