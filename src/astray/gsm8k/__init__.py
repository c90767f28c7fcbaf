"""This package adds distractors to word problems in free text, such as GSM8K's (App. A of the paper)."""
