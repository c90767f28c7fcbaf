"""The export's `observations.csv` and `observations.parquet`, which have a row for each trial.

Every table has all the columns below. What does not apply or was not measured is null, which in CSV is an empty field.
Failed trials have a row, and trials that were not yet asked have none. In the DataFrame, text is categorical.

Where a trial comes from:

- `run`, `model`, `spec` and `step` are the run's folder, its model by label and by spec, and a checkpoint's training
  step. `experiment`, `protocol` and `seed` are the run's.
- `domain`, `shots`, `remedy`, `history`, `branches`, `max_distance` and `rewards` are the factors that bear on the
  experiment. `max_tokens`, `reasoning_effort`, `temperature` and `repeats` are there if they were set.
- `example_set` counts from 1, where sets of worked examples rotate.
- `problem` is the problem's index. Its rows are not independent, so cluster on it.
- `id` is as in `problems.jsonl`, and twins share it. It is null for graded outputs, whose rows are in the file's order.
- `repeat` counts from 0, among the replies to one question.
- `condition` and `distance` say what was asked. The distance is null for a whole solution.

What the model did:

- `outcome` is `right`, `distractor`, `other`, `unreadable`, `truncated`, `failed`, `refused` (or filtered) or `empty`.
- `pick` is the place in the context, from 0, of the premise that was picked at a fork.
- Under `score`, `preference` is p(distractor) / (p(distractor) + p(right)), and `log_odds` is its logit. `margin` is
  the right premise's log-probability less the distractors' mean, in nats. `at_fork` and `outside` are the probability
  on the fork's premises, and on no premise.
- In `crowded`, `cued_share` is 1 if the distractor picked is the cued one and otherwise 0, and `cued_preference` is
  the cued one's share of the distractors' probability.
- Of a whole solution, `mentioned`, `accuracy`, `minimal`, `came_back`, `invented` and `slipped` are 1 or 0, as
  docs/reader.md defines them.
- If that solution has a known path, `start` is the distance before its first step, and `right_steps` is how much nearer
  it came before any wrong turn. `wrong_turn` is `distractor` or `other`: the first step off the path, at distance
  `start - right_steps`.
- `thinking` is what a written reply shows of its thinking, `thinking_tokens` its length, and `thinking_distance` the
  fork at which it is read. Of that thinking, `first_wrong`, `backtracked` and `backward` are 1 or 0.

In the CSV, text that a spreadsheet would run (it starts with `=`, `+`, `-` or `@`) has an apostrophe before it, and a
control character is written as an escape. Numbers never have the apostrophe, and Parquet has the text unchanged.
"""

import re
from pathlib import Path

import pandas as pd

from astray.errors import printable
from astray.files import replacing

# Text that has the mark already gets another, so that different texts stay different.
_FORMULA = re.compile(r"^(?=['\s]*[=+\-@\t\r])")


def write_csv(observations: pd.DataFrame, path: Path) -> None:
    """Write CSV with Arrow, which is far faster than pandas. Text that a spreadsheet would run gets a leading `'`."""
    from pyarrow import Table, csv  # type: ignore[import-untyped]

    texts = {
        str(name): column.map(_as_text, na_action="ignore").astype("category")
        for name, column in observations.select_dtypes("category").items()
        if len(column.cat.categories)
    }
    with replacing(path) as file:
        csv.write_csv(Table.from_pandas(observations.assign(**texts), preserve_index=False), file)


def _as_text(text: str) -> str:
    return printable(_FORMULA.sub("'", text))


def write_parquet(observations: pd.DataFrame, path: Path) -> None:
    with replacing(path) as file:
        observations.to_parquet(file, index=False)
