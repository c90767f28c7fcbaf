import pytest

from astray.models.thinking import (
    FORMS,
    closing,
    find_stop,
    has_thinking,
    open_block,
    thinking_in,
    without_thinking,
)
from astray.reading.solutions import read_next, read_solution
from astray.task.text import parse

each_form = pytest.mark.parametrize("form", FORMS, ids=lambda form: form.start)


@each_form
def test_the_reader_leaves_out_every_form(form):
    thought = "The answer is 84."
    assert read_solution(f"{form.start}{thought}{form.end}54 rolls.", "stop", None)[:2] == ("ok", 54)
    assert read_solution(f"{thought}{form.end}54 rolls.", "stop", None)[:2] == ("ok", 54)
    assert read_solution(f"{form.start}{thought}", "stop", None)[:2] == ("truncated", None)
    assert read_solution(f"{form.start}{thought}{form.end}", "stop", None)[:2] == ("empty", None)


@each_form
def test_a_stop_string_counts_only_after_the_thinking(form):
    kept = f"{form.start}a\n\nb{form.end}\n\nc"
    assert find_stop("", f"{kept}\n\nd", ["\n\n"]) == len(kept)
    assert find_stop(form.start, "a\n\nb", ["\n\n"]) is None


@each_form
def test_closing_a_block_that_the_template_opened_leaves_no_thinking(form):
    rendered = f"Question?{form.start}\n"
    assert open_block(rendered) == form.start
    closed = rendered + closing(rendered) + "So"
    text, unclosed = without_thinking(closed)
    assert (text.split(), unclosed, has_thinking(closed)) == (["Question?", "So"], False, False)
    assert has_thinking(f"{form.start}Let me see.{form.end}So")


@pytest.mark.parametrize(
    "text", ["Analysis: it is 5.", "analysis of the data gives 5", "finally, 5", "The assistant finalizes 5."]
)
def test_ordinary_words_are_no_channel(text):
    assert without_thinking(text) == (text, False)


def test_thinking_without_an_end_mark_gives_an_answer_and_no_pick():
    problem = parse(
        "Context: Al has 5 figs. Bo has 2 more figs than Al. Cy has 3 more figs than Al.\n"
        "Question: How many figs does Cy have?"
    )
    reply = "thought\nBo has 5+2=7 figs.\nCy has 5+3=8 figs. The answer is 8."
    assert read_next(reply, "stop", problem, [0], skip_repeats=True).status == "unreadable"
    assert read_solution(reply, "stop", problem)[:4] == ("ok", 8, (), None)


@each_form
def test_the_thinking_of_every_form_is_given_without_its_marks(form):
    for reply in (f"{form.start}Hmm.{form.end}So", f"Hmm.{form.end}So", f"{form.start}Hmm."):
        assert (thinking_in(reply), has_thinking(reply)) == ("Hmm.", True)
    assert thinking_in(f"{form.start}A{form.end}So{form.start}B{form.end}Yes") == "A\nB"
    assert thinking_in(f"{form.start}\n{form.end}So") == ""


def test_thinking_without_an_end_mark_is_all_but_the_last_paragraph():
    assert thinking_in("thought\nBo has 7.\n\nCy has 8.\n\nIt is 8.") == "Bo has 7.\n\nCy has 8."
    assert thinking_in("thought\nBo has 7. It is 8.") == ""


@pytest.mark.parametrize(
    ("start", "end"),
    [
        ("Here is my thought process:", "Here is my response:"),
        ("Here are my reasoning steps:", "[BEGIN FINAL RESPONSE]"),
    ],
)
def test_phrases_mark_thinking_only_once_it_has_ended(start, end):
    reply = f"{start}\nIt may be 16.\n{end}\nIt is 63."
    assert (thinking_in(reply), without_thinking(reply)) == ("It may be 16.", ("\nIt is 63.", False))
    assert without_thinking(f"{start} 7 x 9 = 63.") == (f"{start} 7 x 9 = 63.", False)
