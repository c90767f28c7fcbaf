"""Distractors for word problems in free text, such as GSM8K's (App. A)."""

from astray.task.gsm8k.examples import worked_examples
from astray.task.gsm8k.reasons import Ineligible
from astray.task.gsm8k.twins import word_twins

__all__ = ["Ineligible", "word_twins", "worked_examples"]
