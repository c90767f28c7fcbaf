"""This package adds distractors to word problems in free text, such as GSM8K's (App. A of the paper).

For `Mary has 11 pens. She buys 3 more pens. How many pens does she have now?`, pronouns become `Mary`, and one of
her clauses is copied with new numbers:

- `base` adds `Kevin has 13 pens.` at a random safe place after the first sentence.
- `overlap` adds `Mary's son has 13 pens.` at the same place. The paper draws new numbers for it.
- `position` puts the sentence of `base` first. The paper takes a random earlier place.
- `negative` adds `Kevin doesn't have 13 pens.` at the place of `base`. The paper has a fixed template.

The rules use English word lists and no parser. Small numbers are barred, so some distractors are implausible, such
as 17 hours of sleep. The repeated name is grammatical but stilted.

The model-labelled sample in docs/method.md is `random.Random(2027).sample` of 100 eligible indices, at seed 2027.
The model that wrote the rules labelled it.
"""
