"""This package shows a `Summary`. It draws no conclusion, since `analysis` has drawn each one, once.

`report` has the object that a user gets, and `content` the parts that it is made of.

What a report says of one set of results is in `wording`, `tables`, `figures`, `advice` and `methods`, and `sections`
chooses among them for each experiment. `thinking`, `comparison`, `checkpoints` and `explanations` add what only some
runs have. `plain` words the findings for a reader who is new to all this.

`terminal` shows the sections, and so does `page`, with its `opening`, `bars` and `explorer`. `entries` gives the JSON.
`export` writes `latex` files. It leads with `horizons_tables`, `horizons_figure`, `cues_figure` and `paper`, which set
all models together.
"""
