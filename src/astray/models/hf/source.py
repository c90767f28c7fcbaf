"""This module finds a model on the hub or on disk, and pins its exact version. It needs no torch."""

import json
import logging
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from importlib.util import find_spec
from pathlib import Path
from typing import Any, NamedTuple

from huggingface_hub import (
    errors,
    get_hf_file_metadata,
    hf_hub_download,
    hf_hub_url,
    is_offline_mode,
    try_to_load_from_cache,
)

from astray.errors import AstrayError, UsageError, missing_extra
from astray.models.file_hashes import WEIGHT_FILES, fingerprint

log = logging.getLogger(__name__)

CONFIG = "config.json"
ADAPTER_CONFIG = "adapter_config.json"
ADAPTER_WEIGHTS = ("adapter_model.safetensors", "adapter_model.bin")
WHOLE_WEIGHTS = tuple(
    name + index for name in ("model.safetensors", "pytorch_model.bin") for index in ("", ".index.json")
)
HUB_TIMEOUT_SECONDS = 10


class Adapter(NamedTuple):
    source: "Source"
    folder: Path
    """The adapter's config and weights are in this folder on this machine."""


@dataclass(frozen=True, slots=True)
class Source:
    """This says where a model's files are."""

    name: str
    """This is a hub id or a folder."""
    revision: str
    """This is the commit hash, or a folder's fingerprint."""
    on_hub: bool
    cached_copy: Path | None = None
    """This is the snapshot in the local cache. It is set only when the hub cannot be used."""
    adapter: Adapter | None = None
    """This adapter is to be merged into the model."""

    @property
    def location(self) -> str:
        """Return what to pass to `from_pretrained`.

        Offline it is the folder: with a hub id, retries would take long.
        """
        return str(self.cached_copy or self.name)

    @property
    def folder(self) -> Path | None:
        """Return where its files are on this machine, once they have been fetched."""
        if self.cached_copy or not self.on_hub:
            return Path(self.location)
        config = try_to_load_from_cache(self.name, CONFIG, revision=self.revision)
        return Path(config).parent if isinstance(config, str) else None

    @property
    def options(self) -> dict[str, Any]:
        """Return the arguments for `from_pretrained` that select these files and never run code from them."""
        pinned = {"revision": self.revision} if self.on_hub and not self.cached_copy else {}
        return {"trust_remote_code": False, **pinned}


@contextmanager
def silenced(library: str) -> Iterator[None]:
    """Hold back a library's log, which would only repeat our own message at length."""
    logger = logging.getLogger(library)
    level = logger.level
    logger.setLevel(logging.CRITICAL)
    try:
        yield
    finally:
        logger.setLevel(level)


def locate(name: str) -> Source:
    """Resolve a folder, a hub id or `id@revision`. An adapter resolves to its base model, which carries it."""
    source, folder = _find(name)
    if not _is_adapter(source, folder):
        return source
    if not find_spec("peft"):
        raise missing_extra("A LoRA adapter", "local")
    base_name = _base_of(name, folder)
    try:
        base, base_folder = _find(base_name)
        if _is_adapter(base, base_folder):
            raise UsageError("It is an adapter too. Merge that one first.")
    except AstrayError as error:
        raise type(error)(
            f"The adapter {name} names {base_name} as its base model in {ADAPTER_CONFIG}. {error}"
        ) from error
    return replace(base, adapter=Adapter(source, folder))


def _find(name: str) -> tuple[Source, Path]:
    """Return the source, and the folder with those of its files that are here. A folder wins over an id of its name."""
    if not name:
        raise UsageError("Name a model after hf:, such as hf:HuggingFaceTB/SmolLM2-135M-Instruct.")
    path = Path(name).expanduser()
    if path.exists():
        return _in_folder(path), path
    repo, _, revision = name.partition("@")
    if name.startswith((".", "/", "~")) or "\\" in name or repo.count("/") > 1:
        raise UsageError(f"There is no folder {name!r}. Check the path, or give a hub id such as owner/name.")
    with silenced("huggingface_hub"):
        return _on_hub(repo, revision or "main")


def _is_adapter(source: Source, folder: Path) -> bool:
    """Return whether the folder holds an adapter. One that is incomplete or ambiguous is refused."""
    parts = [(folder / ADAPTER_CONFIG).exists(), any((folder / file).exists() for file in ADAPTER_WEIGHTS)]
    if not any(parts):
        return False
    # `_on_hub` leaves an adapter's weights unfetched if whole ones lie beside them, so this holds offline too.
    if _has_whole_weights(folder) or (source.on_hub and (folder / CONFIG).exists() and not all(parts)):
        raise _ambiguous_adapter_error(source.name)
    if not all(parts):
        raise UsageError(
            f"The adapter {source.name} needs both {ADAPTER_CONFIG} and {ADAPTER_WEIGHTS[0]}. "
            "Save it again with save_pretrained, or fetch it again."
        )
    return True


def _has_whole_weights(folder: Path) -> bool:
    return any(file.name not in ADAPTER_WEIGHTS for pattern in WEIGHT_FILES for file in folder.glob(pattern))


def _base_of(name: str, folder: Path) -> str:
    try:
        config = json.loads((folder / ADAPTER_CONFIG).read_bytes())
        base, revision = config["base_model_name_or_path"], config.get("revision")
    except (OSError, ValueError, LookupError, TypeError):
        base = revision = None
    if not (base and isinstance(base, str)):
        raise UsageError(
            f"The adapter {name} names no base model. Set base_model_name_or_path in its {ADAPTER_CONFIG}."
        )
    return f"{base}@{revision}" if revision and not Path(base).expanduser().exists() else base


def _in_folder(folder: Path) -> Source:
    if not any(folder.glob("adapter_*")):
        whole = {CONFIG: (folder / CONFIG).is_file(), "weights": _has_whole_weights(folder)}
        if lacking := [part for part, present in whole.items() if not present]:
            raise UsageError(
                f"{folder} is not a model folder: it has no {lacking[0]}. "
                "Give the folder that save_pretrained wrote."
            )
    try:
        return Source(str(folder), fingerprint(folder), on_hub=False)
    except (OSError, ValueError) as error:
        raise UsageError(f"Cannot read the model in {folder}: {error}. Save or copy it again.") from error


def _on_hub(repo: str, revision: str) -> tuple[Source, Path]:
    try:
        snapshot = _fetch_configs(repo, revision)
    except errors.HFValidationError as error:
        raise UsageError(f"{repo!r} is neither a folder nor a hub id such as owner/name.") from error
    except errors.RevisionNotFoundError as error:
        raise UsageError(
            f"{repo} has no revision {revision!r}. Give a branch, tag or commit, or leave out @{revision}."
        ) from error
    except errors.RemoteEntryNotFoundError as error:
        raise UsageError(
            f"{repo} has no {CONFIG}. Choose a model in transformers format, not GGUF."
        ) from error
    except Exception as error:  # The hub's HTTP client has its own error classes, and they change.
        found = (try_to_load_from_cache(repo, file, revision=revision) for file in (CONFIG, ADAPTER_CONFIG))
        snapshots = [Path(file).parent for file in found if isinstance(file, str)]
        if not snapshots:
            raise _hub_error(repo, error) from error
        if not is_offline_mode():
            log.warning("Cannot get %s from the Hugging Face hub; using the cached copy.", repo)
        return Source(repo, snapshots[0].name, on_hub=True, cached_copy=snapshots[0]), snapshots[0]
    return Source(repo, snapshot.name, on_hub=True), snapshot


def _fetch_configs(repo: str, revision: str) -> Path:
    """Fetch what tells a model from an adapter, and an adapter's weights. The folder is named after the commit."""
    try:
        # One request without retries: a download alone would back off for long when there is no network.
        get_hf_file_metadata(hf_hub_url(repo, CONFIG, revision=revision), timeout=HUB_TIMEOUT_SECONDS)
        first = CONFIG
    except errors.HfHubHTTPError:
        if not _is_present(repo, ADAPTER_CONFIG, revision):
            raise
        first = ADAPTER_CONFIG
    snapshot = Path(hf_hub_download(repo, first, revision=revision)).parent
    commit = snapshot.name

    def fetch(file: str) -> bool:
        return _is_present(repo, file, commit) and bool(hf_hub_download(repo, file, revision=commit))

    if fetch(ADAPTER_CONFIG) and not any(_is_present(repo, file, commit) for file in WHOLE_WEIGHTS):
        fetch("tokenizer_config.json")
        for file in ADAPTER_WEIGHTS:
            if fetch(file):
                break
    return snapshot


def _is_present(repo: str, file: str, revision: str) -> bool:
    try:
        get_hf_file_metadata(hf_hub_url(repo, file, revision=revision), timeout=HUB_TIMEOUT_SECONDS)
    except errors.HfHubHTTPError as error:
        # A mirror may answer 403 for a file that it lacks, or 404 without the hub's error code.
        if error.response.status_code not in (403, 404):
            raise
        return False
    return True


def _ambiguous_adapter_error(name: str) -> UsageError:
    """Return the refusal of an adapter beside whole weights, since no file says whether they already include it."""
    return UsageError(
        f"{name} holds an adapter beside whole weights, so it could mean two models. For the adapter on its "
        "base model, give a folder with only the adapter_* and tokenizer files. If the weights are already "
        "the model you mean, as after merge_and_unload, give a copy without the adapter_* files."
    )


def _hub_error(repo: str, error: Exception) -> AstrayError:
    if isinstance(error, errors.GatedRepoError):
        return UsageError(
            f"{repo} is gated. Ask for access at https://huggingface.co/{repo}, then run: hf auth login"
        )
    if isinstance(error, errors.HfHubHTTPError) and error.response.status_code in (401, 403, 404):
        return UsageError(
            f"There is no model {repo!r} on the Hugging Face hub, and no such folder. Check the spelling; "
            "for a private model, run: hf auth login"
        )
    fix = "Unset HF_HUB_OFFLINE" if is_offline_mode() else "Check the network"
    return AstrayError(
        f"Cannot reach the Hugging Face hub ({type(error).__name__}), and {repo} is not in the cache. "
        f"{fix}, or give a folder: --model hf:FOLDER"
    )
