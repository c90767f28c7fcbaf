"""Finds a chat template's switch for thinking, by rendering it in each position."""

from collections.abc import Callable, Mapping
from typing import NamedTuple

from astray.errors import UsageError, unknown
from astray.models.thinking import open_block

Variables = Mapping[str, bool | str]

LEVELS = ("minimal", "low", "medium", "high", "xhigh", "max")
_TRAINED_LEVELS = ("low", "medium", "high")
"""These are the levels taken from a template that prints any word it is given, as gpt-oss's does."""
_NO_LEVEL = "astray-no-level"
_ON: Variables = {"enable_thinking": True, "thinking": True}
_OFF: Variables = {"enable_thinking": False, "thinking": False}


class Effort(NamedTuple):
    """This says what a reasoning effort means for one template."""

    variables: Variables
    thinks: bool
    note: str | None = None
    """The note says which other levels give the same prompt."""


NO_EFFORT = Effort({"enable_thinking": False}, thinks=False)


def effort_for(name: str, render: Callable[[Variables], str]) -> Effort:
    """Resolve an effort, or refuse one that the template ignores. `render` writes a generation prompt."""
    if name not in ("none", "on", *LEVELS):
        raise unknown("reasoning effort", name, ("none", "on", *LEVELS))

    def at(level: str, switch: Variables = _ON) -> str | None:
        try:
            return render({**switch, "reasoning_effort": level})
        except UsageError:  # The template checks its levels, and this is not one.
            return None

    on = render(_ON)
    toggles = on != render(_OFF)
    echoes = _NO_LEVEL in (at(_NO_LEVEL) or "")
    prompts = {level: text for level in (_TRAINED_LEVELS if echoes else LEVELS) if (text := at(level))}
    graded = any(text != on for text in prompts.values())
    if not (toggles or graded or open_block(on)):
        raise UsageError(
            f"This model's chat template has no switch for thinking, so it would ignore the effort {name!r}. "
            "Leave out --reasoning-effort, or choose a model that has one, such as SmolLM3 or Qwen3."
        )
    known = ["none"]
    # Some templates are off until they are given a level, and for those "on" means nothing.
    if at("none") != on or not graded:
        known.append("on")
    if toggles or graded:
        known += prompts
    if name not in known:
        raise UsageError(
            f"This model's chat template has no reasoning effort {name!r}. Choose from: {', '.join(known)}."
        )
    if name == "none":
        named = not echoes and at(name, _OFF)
        return Effort({**_OFF, "reasoning_effort": name} if named else _OFF, thinks=False)
    if name == "on":
        return Effort(_ON, thinks=True)
    same = [level for level, text in prompts.items() if text == prompts[name]]
    note = f"the levels {', '.join(same)} do not differ for this template" if len(same) > 1 else None
    return Effort({**_ON, "reasoning_effort": name}, thinks=True, note=note)
