"""The one place that chooses a run's protocol."""

import logging
from collections.abc import Sequence
from pathlib import Path

from astray.backends.base import Backend
from astray.backends.registry import kind_of
from astray.errors import UsageError
from astray.experiments.base import Arm
from astray.experiments.trials import FREE
from astray.models.base import SYSTEM_PROMPT, TOOL_CALLING
from astray.options.run import PROTOCOLS, RunOptions
from astray.runs.manifest import MANIFEST, load_manifest

log = logging.getLogger(__name__)


def asked_protocol(variant: RunOptions) -> str:
    """Several efforts mean `ask`. Only it lets a model think, and other protocols could not be compared with it."""
    return "ask" if variant.protocol == "auto" and variant.entry.has_several_efforts else variant.protocol


def protocols_to_try(variant: RunOptions, arms: Sequence[Arm]) -> list[str]:
    """List the protocols that the run may use, the best first. Refuses one that its experiments cannot use."""
    asked, is_free = asked_protocol(variant), all(arm.free for arm in arms)
    if asked == "score" and arms[0].samples:
        raise UsageError(
            "score gives exact probabilities, so there is nothing to sample. Leave --protocol out."
        )
    if asked == "score" and is_free:
        raise UsageError(f"In {arms[0].experiment} the model writes whole solutions. Leave --protocol out.")
    if is_free:
        return [FREE]
    possible = list(PROTOCOLS)
    if any(arm.has_tools and not arm.free for arm in arms):
        possible = ["ask"] if kind_of(variant.model[0]).remote else ["score", "ask"]
    elif any(arm.system for arm in arms) and variant.model[0].startswith("openai:"):
        possible.remove("score")  # Its scores come from plain text, which has no place for a system prompt.
    if asked == "auto":
        return [protocol for protocol in possible if protocol != "score" or not arms[0].samples]
    if asked not in possible:
        raise UsageError(
            f"With tools or a system prompt, this model takes --protocol {' or '.join(possible)}. Leave it out."
        )
    return [asked]


def choose_protocol(backend: Backend, variant: RunOptions, arms: Sequence[Arm], folder: Path) -> str:
    """Return the first protocol that the backend serves. A run that has begun keeps its own, with no new probe."""
    protocols = protocols_to_try(variant, arms)
    held = load_manifest(folder).settings if (folder / MANIFEST).exists() else None
    known = [arm.identity for arm in held.arms] if held else []
    _require_abilities(backend, variant, [arm for arm in arms if arm.identity not in known])
    if protocols == [FREE]:
        return FREE
    begun = held.protocol if held else FREE
    if begun != FREE:
        if variant.protocol != "auto":
            return variant.protocol  # If that is another one, the folder refuses it.
        if begun not in protocols:
            log.warning(
                "%s began with the protocol %s and keeps it. To compare efforts, give --protocol ask and a new --out.",
                folder,
                begun,
            )
        return begun
    for protocol in protocols:
        if (reason := backend.try_protocol(protocol)) is None:
            return protocol
        if len(protocols) > 1:
            log.info("Not using protocol %s for %s: %s.", protocol, variant.label, reason)
    raise UsageError(
        f"This model cannot serve --protocol {asked_protocol(variant)}: {reason}. Use --protocol auto or ask."
    )


def _require_abilities(backend: Backend, variant: RunOptions, arms: Sequence[Arm]) -> None:
    if any(arm.system for arm in arms) and (reason := backend.try_protocol(SYSTEM_PROMPT)):
        raise UsageError(f"{variant.label} takes no system prompt: {reason}. Leave --system out.")
    if any(arm.has_tools for arm in arms) and (reason := backend.try_protocol(TOOL_CALLING)):
        raise UsageError(
            f"{variant.label} cannot call tools: {reason}. Choose a model that can, or another --domain."
        )


def expected_protocol(variant: RunOptions, arms: Sequence[Arm]) -> str:
    """Return what `choose_protocol` usually finds for this kind of model. A dry run may not probe."""
    usual = kind_of(variant.model[0]).protocol if variant.effort in (None, "none") else "ask"
    served = PROTOCOLS[PROTOCOLS.index(usual) :]
    protocols = protocols_to_try(variant, arms)
    return next((protocol for protocol in protocols if protocol in served), protocols[0])


def require_served(backend: Backend, protocol: str) -> None:
    """Check the protocol of a run that has begun. It is done only once there is a trial to ask, as a probe costs."""
    if protocol != FREE and (reason := backend.try_protocol(protocol)):
        raise UsageError(
            f"This run began with --protocol {protocol}, which the model cannot serve now: {reason}. "
            "Choose a new --out."
        )
