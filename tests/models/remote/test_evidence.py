"""What one reply proves about thinking."""

import pytest

from astray.models.remote.client import FatalError, Usage, Written, checked, summarises, thinking_tokens

STEP = "Judy has 12 apples."


def reply(text, billed, finish="stop", counted=0, **more):
    return Written(text, finish, Usage(100, billed, reasoning=counted), {}, **more)


@pytest.mark.parametrize(
    ("written", "tokens"),
    [
        (reply(STEP, 8), 0),
        (reply("1234567890" * 30, 301), 0),
        (reply("朱迪有十二个苹果" * 20, 200), 0),
        (reply("朱迪有十二个苹果" * 20, 481), None),
        (reply("", 3), 0),
        (reply(f"<think>\n\n</think>\n\n{STEP}", 12), 0),
        (reply(STEP, 0), None),
        (reply(STEP, 0, counts_reasoning=True), None),
        (reply(STEP, 40), None),
        (reply(STEP, 40, counts_reasoning=True), 0),
        (reply("", 200, "refused"), None),
    ],
)
def test_a_reply_without_thinking_is_never_flagged(written, tokens):
    assert thinking_tokens(checked(written, has_content=True, effort="none")) == tokens


@pytest.mark.parametrize(
    ("written", "tokens"),
    [
        (reply(STEP, 10, counted=3), 3),
        (reply(STEP, 307), 300),
        (reply(STEP, 307, counts_reasoning=True), 300),
        (reply(STEP, 17, sealed=True), 10),
        (reply(STEP, 17, reasoning="Hmm."), 10),
        (reply(STEP, 0, reasoning="Hmm."), None),
        (reply(f"<think>Hmm.</think>{STEP}", 17), 10),
        (reply(f"Hmm.</think>{STEP}", 17), 10),
    ],
)
def test_any_evidence_of_thinking_is_counted_and_stops_a_run_without_it(written, tokens):
    assert thinking_tokens(written) == tokens
    with pytest.raises(FatalError, match="--reasoning-effort none"):
        checked(written, has_content=True, effort="none")


def test_which_models_give_summaries():
    assert all(map(summarises, ["anthropic/claude-sonnet-4", "gemini-2.5-pro", "openai/gpt-5", "o3-mini"]))
    assert not any(map(summarises, ["claude-3-7-sonnet", "openai/gpt-oss-20b", "deepseek-r1", "gemma-4"]))
