"""Which protocol a run uses. A remote model is probed for it, and probes cost money."""

import logging
from collections.abc import Sequence
from pathlib import Path

from astray.config.run import PROTOCOLS, RunOptions
from astray.errors import UsageError
from astray.experiments.base import Arm
from astray.models.base import Backend
from astray.models.remote.backend import Remote
from astray.runs.dask_backend import DaskBackend
from astray.runs.manifest import MANIFEST, load_manifest
from astray.trials.protocols import FREE

log = logging.getLogger(__name__)


def first_served(backend: Backend | Remote | DaskBackend, asked: str, arms: Sequence[Arm]) -> str:
    """The protocol that was asked for, or for `auto` the first that works."""
    if all(arm.free for arm in arms):
        return FREE
    usable = [one for one in PROTOCOLS if one != "score" or not arms[0].samples]
    for protocol in usable if asked == "auto" else [asked]:
        reason = backend.refusal(protocol)
        if reason is None:
            return protocol
        if asked == "auto":
            log.info("Not using protocol %s: %s.", protocol, reason)
    raise UsageError(f"This model cannot serve --protocol {asked}: {reason}. Use --protocol auto or ask.")


def remote_protocol(remote: Remote, variant: RunOptions, asked: str, arms: Sequence[Arm], run: Path) -> str:
    """A run that has begun keeps its protocol, and is probed only once it has a trial to ask.

    `asked` is the protocol as the user gave it, before several efforts turned `auto` into `ask`.
    """
    held = load_manifest(run).settings.protocol if (run / MANIFEST).exists() else FREE
    if held == FREE or all(arm.free for arm in arms):
        return first_served(remote, variant.protocol, arms)
    if asked != "auto":
        return asked
    if held != "ask" and (variant.protocol == "ask" or variant.effort not in (None, "none")):
        log.warning(
            "%s began with the protocol %s and keeps it, though only ask is sure to let a model think. "
            "To compare efforts, give --protocol ask and a new --out.",
            run,
            held,
        )
    return held


def check_still_served(remote: Remote, protocol: str) -> None:
    """Probe for the protocol of a run that has begun, unless that is done."""
    if protocol not in (FREE, remote.protocol) and (reason := remote.refusal(protocol, resuming=True)):
        raise UsageError(
            f"This run began with --protocol {protocol}, which the model cannot serve now: {reason}. "
            "Choose a new --out."
        )
