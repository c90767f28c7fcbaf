"""The replies in a row's output cell: text, a list of lines, a list of samples, or a provider's object."""

import re

from astray.errors import UsageError
from astray.reading.files.chat import FileReply, decoded, is_chat, replies_in
from astray.reading.files.row_parsing import text_of

_CONCLUDES = re.compile(r"(?:answer(?: is|:)|####|\\boxed)\W{0,8}\d|\A\W*[\d.,]+\W*\Z", re.IGNORECASE)


def replies_of(cell: object, name: str, lists: str | None) -> list[FileReply]:
    """Return the replies in an output cell.

    `lists` says what a list of texts holds: `lines`, `replies`, or None if the list must show it.
    """
    value = decoded(cell)
    if isinstance(value, dict) or is_chat(value):
        return [one._replace(text=text_of(one.text, name)) for one in replies_in(value)]
    if isinstance(value, list) and len(value) > 1 and (lists or _kind_of(value, name)) == "replies":
        return [reply for one in value for reply in replies_of(one, name, "lines")]
    if isinstance(value, list) and len(value) == 1:
        return replies_of(value[0], name, lists)
    return [FileReply("" if value is None else text_of(value, name))]


def _kind_of(items: list[object], name: str) -> str:
    if not all(isinstance(item, str) for item in items):
        return "replies"
    texts = [str(item).strip() for item in items if str(item).strip()]
    conclusions = sum(_CONCLUDES.search(text) is not None for text in texts)
    alike = len(texts) > 1 and len({re.sub(r"\d+", "", text) for text in texts}) == 1
    spanning = any("\n" in text for text in texts)
    # One reply may state its answer twice, as in `The answer is 78.` and then `#### 78`.
    stated = {re.findall(r"\d[\d,]*(?:\.\d+)?|$", text)[0] for text in texts if _CONCLUDES.search(text)}
    if conclusions == len(texts) > 1 and (alike or spanning or len(stated) > 1):
        return "replies"
    if len(stated) > 1 or alike or spanning:
        raise UsageError(
            f"its {name} may list several replies, or the lines of one; say which with --lists replies or --lists lines"
        )
    return "lines"


def is_joined_on_trust(cell: object) -> bool:
    """Return whether it is a list of texts in which none gives an answer, so that nothing shows them to be lines."""
    value = decoded(cell)
    texts = value if isinstance(value, list) and len(value) > 1 else [None]
    return all(isinstance(one, str) and not _CONCLUDES.search(one) for one in texts)
