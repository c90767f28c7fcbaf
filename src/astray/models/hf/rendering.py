"""The exact text that a model sees for a prompt."""

from datetime import datetime
from functools import partial
from typing import Any

from transformers import PreTrainedTokenizerBase

from astray.errors import UsageError
from astray.models.base import Prompt
from astray.models.hf import EMPTY_THINK
from astray.models.hf.efforts import NO_EFFORT, Variables, effort_for
from astray.models.prefixes import MARK
from astray.models.thinking import THINK_BLOCKS, closing, open_block

ANSWER = f"{MARK}REPLY"

# Some templates print today's date, which would make a run's scores depend on the day.
# Templates are given only plain data, so a macro of the same name stands in for their clock.
TEMPLATE_DATE = datetime(2024, 7, 26)
FIXED_CLOCK = (
    "{% macro strftime_now(pattern) %}{{ pattern.replace('%-', '%')"
    + "".join(f".replace('%{code}', '{TEMPLATE_DATE.strftime('%' + code)}')" for code in "aAbBdeFHIjmMpSTyY")
    + " }}{% endmacro %}\n"
)


class Renderer:
    """This writes prompts in one format: `chat` or `plain`."""

    def __init__(
        self, tokenizer: PreTrainedTokenizerBase, prompt_format: str, effort: str | None = None
    ) -> None:
        self._tokenizer = tokenizer
        if prompt_format == "chat" and not tokenizer.chat_template:
            raise UsageError("This model has no chat template. Use --prompt-format plain.")
        self.format = "chat" if tokenizer.chat_template and prompt_format != "plain" else "plain"
        if effort and self.format == "plain":
            raise UsageError(
                "--reasoning-effort sets a switch in the chat template, and plain prompts use none. "
                "Leave it out, or use --prompt-format chat with a model that has such a template."
            )
        self.effort = effort_for(effort, partial(self._generation_prompt, MARK)) if effort else NO_EFFORT
        self._starts_from_generation_prompt = (
            self.format == "chat" and not self.effort.thinks and self._history_drops_think_block()
        )

    @property
    def opened_block(self) -> str:
        """Return the start of a think block that ends every prompt and belongs to the reply. It is often empty."""
        prompt = self._generation_prompt(MARK) if self.effort.thinks else ""
        return prompt[prompt.rindex(start) :] if (start := open_block(prompt)) else ""

    @property
    def name(self) -> str:
        """Return the format as a run records it. Prompts with and without the think block must not share a name."""
        if self._starts_from_generation_prompt:
            return self.format + EMPTY_THINK
        return self.format

    def text(self, prompt: Prompt) -> str:
        """Return the full text that the model sees before a candidate or its reply."""
        if self.format == "plain":
            return prompt.plain
        return self._up_to_reply(prompt.shared + prompt.user) + prompt.prefill

    def opening(self, shared: str) -> str:
        """Return the text that starts every prompt with this `shared`."""
        return self.text(Prompt(shared, MARK)).partition(MARK)[0]

    def _up_to_reply(self, user: str) -> str:
        if self.effort.thinks:
            return self._generation_prompt(user)
        text = (
            self._generation_prompt(user)
            if self._starts_from_generation_prompt
            else self._before_answer(user)
        )
        return text + closing(text)

    def _history_drops_think_block(self) -> bool:
        """Return whether the generation prompt has a think block, open or empty, that a finished reply lacks.

        Otherwise a finished reply is the better guide, because it shows the rest of the way to the answer,
        such as gpt-oss's final channel.
        """
        try:
            prompt, finished = self._generation_prompt(MARK), self._before_answer(MARK)
            on = {name: True for name, value in self.effort.variables.items() if value is False}
            switches = prompt != self._generation_prompt(MARK, on)
        except UsageError:  # If the finished reply is what fails, the first prompt reports it.
            return False
        if finished.partition(MARK)[2].startswith(prompt.partition(MARK)[2].rstrip()):
            return False
        return switches or bool(open_block(prompt)) or prompt.rstrip().endswith(tuple(THINK_BLOCKS.values()))

    def _generation_prompt(self, user: str, variables: Variables | None = None) -> str:
        return self._apply([{"role": "user", "content": user}], variables)

    def _before_answer(self, user: str) -> str:
        """Return a finished exchange, up to where its answer starts."""
        chat = self._apply([{"role": "user", "content": user}, {"role": "assistant", "content": ANSWER}])
        if chat.count(ANSWER) != 1:
            raise _unusable("it does not write the reply's text once")
        return chat.partition(ANSWER)[0]

    def _apply(self, turns: list[dict[str, str]], variables: Variables | None = None) -> str:
        given: dict[str, Any] = dict(variables or self.effort.variables)
        try:
            chat = self._tokenizer.apply_chat_template(
                turns,
                chat_template=FIXED_CLOCK + self._tokenizer.get_chat_template(),
                tokenize=False,
                add_generation_prompt=turns[-1]["role"] == "user",
                **given,
            )
        except Exception as error:  # A template is a program, and may raise anything.
            raise _unusable(str(error)) from error
        return str(chat)


def _unusable(reason: str) -> UsageError:
    return UsageError(
        f"This model's chat template cannot write a user turn and a reply ({reason}). Use --prompt-format plain."
    )
