import pytest

from astray.errors import AstrayError, UsageError
from astray.models.base import Completion, GenerateRequest, Prompt, Sampling, ScoreRequest
from astray.models.function import open_function

ASKED = GenerateRequest(Prompt("Examples. ", "Who?"), 8, ("Context:",))


def test_it_gets_the_plain_prompt_and_is_cut_outside_its_thinking():
    backend = open_function(lambda prompt: f"<think>Context:</think>{prompt}Context: more")
    assert backend.generate([ASKED]) == [Completion("<think>Context:</think>Examples. Who?\n", "stop")]


def test_no_two_openings_are_the_same_model():
    one, other = open_function(str.upper), open_function(str.upper)
    assert one.identity == one.identity != other.identity


def test_it_serves_only_whole_prompts_without_a_temperature():
    backend = open_function(lambda _: pytest.fail("called"))
    assert [each for each in ("score", "continue", "ask", "free") if backend.refusal(each)] == [
        "score",
        "continue",
    ]
    for request, message in [
        (ASKED._replace(sampling=Sampling(1.0, 0)), "no temperature"),
        (ASKED._replace(prompt=Prompt("", "Who?", "So,")), "protocol='ask'"),
        (ScoreRequest(ASKED.prompt, (" Zoe",)), "protocol='ask'"),
    ]:
        with pytest.raises(UsageError, match=message):
            backend.prepare([request])


def test_its_faults_are_named():
    with pytest.raises(UsageError, match="split returned list, not str"):
        open_function(str.split).generate([ASKED])
    with pytest.raises(AstrayError, match="int raised ValueError") as caught:
        open_function(int).generate([ASKED])
    assert isinstance(caught.value.__cause__, ValueError)
