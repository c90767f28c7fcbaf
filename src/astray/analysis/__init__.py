"""This package turns saved runs into one `Summary`.

`measurements` has the estimates of each arm. After Holm's correction, `findings` draws each arm's conclusions,
`comparisons` those between arms, and `series` puts checkpoints in order. `summary` runs these steps.
"""
