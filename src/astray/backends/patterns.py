"""`hf:OUT/step-*`: a pattern that stands for several model folders."""

from pathlib import Path

from astray.errors import UsageError
from astray.models.hf.checkpoints import checkpoint_of, stated_step


def is_pattern(spec: str) -> bool:
    """A folder whose own name holds such a sign is no pattern."""
    return spec.startswith("hf:") and any(sign in spec for sign in "*?[") and not _path(spec).exists()


def models_in(spec: str) -> list[str]:
    """The folders that a pattern matches, each training's in step order. Any other spec stands for itself."""
    if not is_pattern(spec):
        return [spec]
    path = _path(spec)
    try:
        matches = list(Path(path.anchor).glob(str(path.relative_to(path.anchor))))
    except ValueError as error:
        raise UsageError(f"{spec!r} is not a valid pattern: {error}.") from None
    # A checkpoint that is still being written is hidden.
    folders = [f"hf:{match}" for match in matches if match.is_dir() and not match.name.startswith(".")]
    if not folders:
        hint = (
            "List a hub model's revisions one by one in a study's models" if "@" in spec else "Check the path"
        )
        raise UsageError(f"The pattern {spec!r} matches no folder. {hint}.")
    return sorted(folders, key=_place)


def _path(spec: str) -> Path:
    return Path(spec.removeprefix("hf:")).expanduser()


def _place(spec: str) -> tuple[bool, str, int, str]:
    found = checkpoint_of(spec, stated_step(_path(spec)))
    return (found is None, *(found or ("", 0)), spec)
