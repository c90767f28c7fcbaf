"""These are the stages of `measure`, in order: `search`, `controls` and `cues`.

Each works out from the trials so far both what it has found and which blocks it still needs. So a report says exactly
what the run stopped on. They import the statistics, and are loaded on use.
"""
