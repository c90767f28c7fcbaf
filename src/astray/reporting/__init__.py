"""This package shows a `Summary`. It draws no conclusion, since `analysis` has drawn each one, once.

`report` has the object that a user gets, and `content` the parts that it is made of.

What a report says of one set of results is in `wording`, `tables`, `figures`, `advice` and `methods`, and `sections`
chooses among them for each experiment. `thinking`, `comparison`, `checkpoints` and `explanations` add what only some
runs have. `paper` sets all models together for the export.

`terminal`, `page` with its `explorer`, and `export` with its `latex` show the sections. `entries` gives the JSON.
"""
