"""The exact text that a model sees for a prompt."""

from datetime import datetime

from transformers import PreTrainedTokenizerBase

from astray.errors import UsageError
from astray.models.base import Prompt
from astray.models.prefixes import MARK
from astray.models.thinking import closing

# Some templates print today's date, which would make a run's scores depend on the day.
# Templates are given only plain data, so a macro of the same name stands in for their clock.
TEMPLATE_DATE = datetime(2024, 7, 26)
FIXED_CLOCK = (
    "{% macro strftime_now(pattern) %}{{ pattern.replace('%-', '%')"
    + "".join(f".replace('%{code}', '{TEMPLATE_DATE.strftime('%' + code)}')" for code in "aAbBdeFHIjmMpSTyY")
    + " }}{% endmacro %}\n"
)


class Renderer:
    """Writes prompts in one format: `chat` or `plain`."""

    def __init__(self, tokenizer: PreTrainedTokenizerBase, prompt_format: str) -> None:
        self._tokenizer = tokenizer
        if prompt_format == "chat" and not tokenizer.chat_template:
            raise UsageError("This model has no chat template. Use --prompt-format plain.")
        self.format = "chat" if tokenizer.chat_template and prompt_format != "plain" else "plain"

    def text(self, prompt: Prompt) -> str:
        """The full text that the model sees before a candidate or its reply."""
        if self.format == "plain":
            return prompt.plain
        return self._up_to_reply(prompt.shared + prompt.user) + prompt.prefill

    def opening(self, shared: str) -> str:
        """The text that starts every prompt with this `shared`."""
        return self.text(Prompt(shared, MARK)).partition(MARK)[0]

    def _up_to_reply(self, user: str) -> str:
        # A finished reply shows where the answer goes. The generation prompt may lead into reasoning instead.
        turns = [{"role": "user", "content": user}, {"role": "assistant", "content": f"{MARK}REPLY"}]
        try:
            template = FIXED_CLOCK + self._tokenizer.get_chat_template()
            chat = self._tokenizer.apply_chat_template(
                turns, chat_template=template, tokenize=False, enable_thinking=False
            )
            text, _ = str(chat).split(f"{MARK}REPLY")
        except Exception as error:  # A template is a program, and may raise anything.
            raise UsageError(
                f"This model's chat template cannot write a user turn and a reply ({error}). "
                "Use --prompt-format plain."
            ) from error
        return text + closing(text)
