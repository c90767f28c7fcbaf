"""Finds a model on the hub or on disk, and pins its exact version."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from huggingface_hub import (
    errors,
    get_hf_file_metadata,
    hf_hub_download,
    hf_hub_url,
    is_offline_mode,
    try_to_load_from_cache,
)

from astray.errors import AstrayError, UsageError
from astray.models.hf.fingerprint import WEIGHTS, fingerprint

log = logging.getLogger(__name__)

CONFIG = "config.json"
ADAPTER_CONFIG = "adapter_config.json"
HUB_TIMEOUT_SECONDS = 10


@dataclass(frozen=True, slots=True)
class Source:
    """Where a model's files are."""

    name: str
    """A hub id or a folder."""
    revision: str
    """The commit hash, or a folder's fingerprint."""
    on_hub: bool
    cached_copy: Path | None = None
    """The snapshot in the local cache. Set only when the hub cannot be used."""

    @property
    def location(self) -> str:
        """What to pass to `from_pretrained`. Offline it is the folder: with a hub id, retries would take long."""
        return str(self.cached_copy or self.name)

    @property
    def options(self) -> dict[str, Any]:
        """Arguments for `from_pretrained` that select these files and never run code from them."""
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
    """Resolve a folder, a hub id or `id@revision`. A folder wins over an id of the same name."""
    if not name:
        raise UsageError("Name a model after hf:, such as hf:HuggingFaceTB/SmolLM2-135M-Instruct.")
    path = Path(name).expanduser()
    if path.exists():
        return _in_folder(path)
    repo, _, revision = name.partition("@")
    if name.startswith((".", "/", "~")) or "\\" in name or repo.count("/") > 1:
        raise UsageError(f"There is no folder {name!r}. Check the path, or give a hub id such as owner/name.")
    with silenced("huggingface_hub"):
        source = _on_hub(repo, revision or "main")
    # `_on_hub` has fetched the file if there is one, so the answer is the same offline.
    if isinstance(try_to_load_from_cache(repo, ADAPTER_CONFIG, revision=source.revision), str):
        raise _holds_adapter(name)
    return source


def _in_folder(folder: Path) -> Source:
    if not (folder / CONFIG).is_file():
        lacking = CONFIG
    elif not any(file for pattern in WEIGHTS for file in folder.glob(pattern)):
        lacking = "weights"
    elif (folder / ADAPTER_CONFIG).exists() or any(folder.glob("adapter_model.*")):
        raise _holds_adapter(str(folder))
    else:
        try:
            return Source(str(folder), fingerprint(folder), on_hub=False)
        except (OSError, ValueError) as error:
            raise UsageError(f"Cannot read the model in {folder}: {error}. Save or copy it again.") from error
    raise UsageError(
        f"{folder} is not a model folder: it has no {lacking}. Give the folder that save_pretrained wrote "
        "(merge an adapter into its base model first)."
    )


def _on_hub(repo: str, revision: str) -> Source:
    try:
        # One request without retries: a download alone would back off for long when there is no network.
        get_hf_file_metadata(hf_hub_url(repo, CONFIG, revision=revision), timeout=HUB_TIMEOUT_SECONDS)
        config = hf_hub_download(repo, CONFIG, revision=revision)
        _fetch_if_present(repo, ADAPTER_CONFIG, Path(config).parent.name)
    except errors.HFValidationError as error:
        raise UsageError(f"{repo!r} is neither a folder nor a hub id such as owner/name.") from error
    except errors.RevisionNotFoundError as error:
        raise UsageError(
            f"{repo} has no revision {revision!r}. Give a branch, tag or commit, or leave out @{revision}."
        ) from error
    except errors.RemoteEntryNotFoundError as error:
        raise UsageError(
            f"{repo} has no {CONFIG}. Choose a model in transformers format, not GGUF or an adapter."
        ) from error
    except Exception as error:  # The hub's HTTP client has its own error classes, and they change.
        cached = try_to_load_from_cache(repo, CONFIG, revision=revision)
        if not isinstance(cached, str):
            raise _refusal(repo, error) from error
        if not is_offline_mode():
            log.warning("Cannot get %s from the Hugging Face hub; using the cached copy.", repo)
        return Source(repo, Path(cached).parent.name, on_hub=True, cached_copy=Path(cached).parent)
    # The cache keeps each snapshot in a folder named after its commit.
    return Source(repo, Path(config).parent.name, on_hub=True)


def _fetch_if_present(repo: str, file: str, commit: str) -> None:
    try:
        get_hf_file_metadata(hf_hub_url(repo, file, revision=commit), timeout=HUB_TIMEOUT_SECONDS)
    except errors.HfHubHTTPError as error:
        # A mirror may answer 403 for a file that it lacks, or 404 without the hub's error code.
        if error.response.status_code not in (403, 404):
            raise
    else:
        hf_hub_download(repo, file, revision=commit)


def _holds_adapter(name: str) -> UsageError:
    """The refusal of an adapter beside whole weights, since no file says whether they already include it.

    transformers would ignore it without peft. With peft it might apply it twice, or to another repository.
    """
    return UsageError(
        f"{name} holds an adapter beside whole weights, so it could mean two models. Merge the adapter "
        "(peft's merge_and_unload, then save_pretrained) into a new folder, and give that. If the weights "
        "are already the model you mean, give a copy without the adapter_* files."
    )


def _refusal(repo: str, error: Exception) -> AstrayError:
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
