"""How many completions does `astray.reward` score in a second, on one core? Prints JSON Lines.

Each prompt has eight completions, as under GRPO's default: right ones, wrong ones and ones with a detour. Each ends
in its own words. The group `1` has a new prompt for every completion, so that no cache helps.
"""

import json
import time
from itertools import product

import astray

for experiment, group in product(("chain", "horizon"), (8, 1)):
    rows = list(astray.generate(experiment, format="preference", prompt_format="plain", n=30))
    prompts, completions = [], []
    for row in rows:
        kinds = [row["chosen"], row["rejected"], row["rejected"].rpartition("\n")[0] + "\n" + row["chosen"]]
        prompts += [row["prompt"]] * group
        completions += [kinds[place % len(kinds)] + " Done" + "!" * place for place in range(group)]
    astray.reward(prompts[:1], completions[:1])
    started = time.process_time()
    rewards = astray.reward(prompts, completions)
    rate = len(rewards) / (time.process_time() - started)
    print(
        json.dumps(
            {"experiment": experiment, "group": group, "completions": len(rewards), "a_second": round(rate)}
        )
    )
