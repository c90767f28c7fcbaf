"""This module downloads GSM8K's test problems once, from their makers (Cobbe et al., 2021; MIT licence)."""

import sys
from pathlib import Path

from astray.errors import AstrayError
from astray.files import CACHE_VARIABLE, cache_folder

GSM8K_URL = (
    "https://raw.githubusercontent.com/openai/grade-school-math/"
    "3101c7d5072418e28b9008a6636bde82a006892c/grade_school_math/data/test.jsonl"
)
GSM8K_SHA256 = "3730d312f6e3440559ace48831e51066acaca737f6eabec99bccb9e4b3c39d14"
TIMEOUT_SECONDS = 30.0


def fetch_gsm8k() -> Path:
    """Return the cached file. Its hash is checked on every call, and a damaged copy is downloaded again."""
    import pooch  # type: ignore[import-untyped]

    folder = cache_folder()
    fix = f"Get {GSM8K_URL} another way, and pass it with --data FILE."

    def download(url: str, output_file: str, registry: object) -> None:
        print(f"Downloading GSM8K (750 kB) to {folder}", file=sys.stderr)
        pooch.HTTPDownloader(timeout=TIMEOUT_SECONDS)(url, output_file, registry)

    # pooch would announce the download a second time.
    logger = pooch.get_logger()
    level = logger.level
    logger.setLevel("WARNING")
    try:
        return Path(
            pooch.retrieve(
                GSM8K_URL, f"sha256:{GSM8K_SHA256}", "gsm8k-test.jsonl", folder, downloader=download
            )
        )
    except OSError as error:
        if type(error).__module__ == "builtins":
            raise AstrayError(
                f"GSM8K cannot be saved in {folder} ({error.strerror or error}). "
                f"Set {CACHE_VARIABLE} to a folder that you can write to. Or: {fix}"
            ) from None
        raise AstrayError(f"GSM8K could not be downloaded ({type(error).__name__}). {fix}") from None
    except ValueError:
        raise AstrayError(
            f"The GSM8K download has the wrong SHA-256 hash, and was discarded. {fix}"
        ) from None
    finally:
        logger.setLevel(level)
