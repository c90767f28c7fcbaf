"""The sentence splitter and the name finder, on which every reader stands."""

import pytest

from astray.reading.name_finder import TOKEN, NameFinder
from astray.reading.text import split_sentences

NAMES = NameFinder(["Sam", "Will", "Judy", "Judy's son", "Uwe", "Uwes Sohn", "bampus", "アキ", "アキの母"])


@pytest.mark.parametrize(
    ("text", "options", "sentences"),
    [
        ("It is 2.5, or .5 more. Why?\nNo", {}, ["It is 2.5, or .5 more.", " Why?", "No"]),
        ("Bo has 5.Al has more.2+5=7", {}, ["Bo has 5.", "Al has more.", "2+5=7"]),
        ("a; b", {}, ["a; b"]),
        ("a; b", {"at_semicolons": True}, ["a;", " b"]),
        ("Mr. Li left at 3 p.m. today. Bye", {"as_prose": True}, ["Mr. Li left at 3 p.m. today.", " Bye"]),
        ("One. Two. Three.", {"start": 5, "end": 8}, ["Two"]),
    ],
)
def test_a_text_is_split_into_sentences(text, options, sentences):
    found = list(split_sentences(text, **options))
    assert [sentence.text for sentence in found] == sentences
    assert [text[slice(*sentence.span)] for sentence in found] == [sentence.words for sentence in found]


@pytest.mark.parametrize(
    ("text", "mentions"),
    [
        ("Sammy met JUDY's son and Judy.", [("Judy's son", "JUDY's son"), ("Judy", "Judy")]),
        ("Uwes Äpfel, Uwes Sohn", [("Uwe", "Uwes"), ("Uwes Sohn", "Uwes Sohn")]),
        ("Uwes\nSohn", [("Uwe", "Uwes")]),
        ("Sam-Judy, bampuses", [("Sam", "Sam"), ("Judy", "Judy"), ("bampus", "bampuses")]),
        ("アキラとアキの母とアキは", [("アキの母", "アキの母"), ("アキ", "アキ")]),
    ],
)
def test_the_longest_whole_name_is_found_in_any_script(text, mentions):
    assert [(one.name, text[one.start : one.end]) for one in NAMES.found_in(text)] == mentions


@pytest.mark.parametrize(
    ("text", "person"),
    [
        ("Judy's son has 3", ("Judy's son", 3)),
        ("Judy's aunt has 3", ("Judy's aunt", 3)),
        ("Judy's apples are 3", ("Judy", 1)),
        ("Will has 3", ("Will", 1)),
        ("will have 3", None),
    ],
)
def test_english_tokens_tell_people_from_relatives_and_words(text, person):
    tokens = TOKEN.findall(text)
    assert NAMES.person_at(tokens, [token.lower() for token in tokens], 0) == person
