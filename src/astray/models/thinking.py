"""The tags that models put around their reasoning."""

THINK_BLOCKS = {"<think>": "</think>", "[THINK]": "[/THINK]", "<seed:think>": "</seed:think>"}
