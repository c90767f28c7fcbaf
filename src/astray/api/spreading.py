"""From `--shard`, `--workers` and `--cluster` to a part of a run and the workers that ask it."""

import os
import re
from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from astray.api.arguments import amount, whole
from astray.api.backends import LOCAL_OPTIONS, open_backend, split_spec
from astray.api.extending import Extensions, adopt, extensions_of
from astray.errors import UsageError, missing_extra
from astray.experiments.design import Arm
from astray.models.base import Backend
from astray.models.remote.backend import Remote
from astray.runs.cluster import Cluster, existing, local
from astray.runs.spread import Spread

WORKER_OPTIONS = ("workers", "cluster")
MOST_WORKERS = 256
WAIT_SECONDS = 60


def shard_in(given: Mapping[str, Any]) -> tuple[int, int] | None:
    """Which one, of how many. The only shard of one is the whole run."""
    shard = given.get("shard", "1/1")
    words = "/".join(map(str, shard)) if isinstance(shard, tuple) else str(shard)
    found = re.fullmatch(r"([0-9]{1,6})/([0-9]{1,6})", words.strip())
    if not found or not 1 <= int(found[1]) <= int(found[2]):
        raise UsageError(f"--shard takes I/N with I from 1 to N, such as 2/8, not {words!r}.")
    return (int(found[1]), int(found[2])) if int(found[2]) > 1 else None


def cluster_for(models: Sequence[str], given: Mapping[str, Any]) -> AbstractContextManager[Cluster | None]:
    """Checks the options at once, and starts or connects on entry."""
    asked = [name for name in WORKER_OPTIONS if name in given]
    if not asked:
        return nullcontext()
    if len(asked) > 1:
        raise UsageError("--workers starts workers here, and --cluster uses a scheduler's. Give only one.")
    if not find_spec("distributed"):
        raise missing_extra(f"--{asked[0]}", "cluster")
    if "cluster" in given:
        return existing(str(given["cluster"]), amount("--timeout", given.get("timeout", WAIT_SECONDS)))
    count = whole("--workers", given["workers"], 1, MOST_WORKERS)
    chooses = given.get("device", "auto") in ("auto", "cuda")
    return local(count, _gpus() if chooses and any(split_spec(one)[0] == "hf" for one in models) else [])


def _gpus() -> list[str]:
    """As CUDA_VISIBLE_DEVICES names them."""
    if not find_spec("torch"):
        raise missing_extra("An hf: model", "local")
    import torch

    count, visible = torch.cuda.device_count(), os.environ.get("CUDA_VISIBLE_DEVICES")
    return [name.strip() for name in visible.split(",")][:count] if visible else list(map(str, range(count)))


def spread(cluster: Cluster, given: Mapping[str, Any], arms: Sequence[Arm]) -> Spread:
    """Only the model's name, its local options and the user's heuristics and domains go to the workers."""
    kind, name = split_spec(given["model"])
    if kind == "hf" and Path(name).expanduser().exists():
        name = str(Path(name).expanduser().absolute())
    options = {option: given[option] for option in LOCAL_OPTIONS if option in given}
    return Spread(cluster, partial(_open_on_worker, f"{kind}:{name}", options, extensions_of(arms)))


def _open_on_worker(spec: str, options: Mapping[str, Any], extensions: Extensions) -> Backend:
    adopt(extensions)
    backend = open_backend(spec, options)
    assert not isinstance(backend, Remote)
    return backend
