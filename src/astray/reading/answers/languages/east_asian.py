"""Numerals and punctuation of Japanese, Chinese and Korean, which set no space around a number."""

import re
import unicodedata
from decimal import Decimal

_LETTER = "[\u0e01-\u0e4e\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af]"
"""This matches a letter of Thai, kana or Hangul, or a Chinese character."""
_ANY = re.compile(f"{_LETTER}|[\uff01-\uff5e]")
_WIDE = re.compile("[\uff01-\uff5e]++")
_PUNCTUATION = str.maketrans(
    {"。": ". ", "、": ", ", "，": ", ", "？": "? ", "！": "! ", "\u3000": " ", "￥": " ", "¥": " "}
    | dict.fromkeys("「」『』【", " ")
    | {"】": ": "}
)
_WIDE_THOUSANDS = re.compile("(?<=[０-９])，(?=[０-９]{3}(?![０-９]))")
_TOUCHING = re.compile(rf"(?<={_LETTER})(?=-?\d)|(?<=[\d%])(?={_LETTER})")

_DIGITS = {digit: value for value, digit in enumerate("零一二三四五六七八九")} | {"〇": 0, "两": 2, "兩": 2}
_PLACES = {"十": 10, "百": 100, "千": 1000, "천": 1000}
_MYRIADS = {"万": 10**4, "萬": 10**4, "만": 10**4, "億": 10**8, "亿": 10**8, "억": 10**8, "兆": 10**12}
_CHARACTERS = "".join([*_DIGITS, *_PLACES, *_MYRIADS])
_ARABIC = r"\d{1,15}+(?:,\d{3}){0,5}+(?:\.\d{1,15}+)?+"
_PART = re.compile(f"{_ARABIC}|[{_CHARACTERS}]")
# 千克 is a kilogram and 千米 a kilometre, and 百分之 means percent.
_CHARACTER = f"(?!千[克米瓦卡]|百分)[{_CHARACTERS}]"
_GAP = r"(?<=\d) (?=[万萬億亿])|(?<=[万萬億亿만억]) (?=\d)"
_NUMERAL = re.compile(rf"(?<![\d.])(?:{_ARABIC}|{_CHARACTER}|{_GAP}){{1,24}}+")
_COUNTER = re.compile("[個个人円元本枚冊台匹つ只块歳岁回日天]|です")
_DECLARED = re.compile(r"(?:答[え案]?[は是为:]|=)[ *]*$")
_FRACTION = re.compile(r"(\d++) ?分[の之] ?(\d++)")
_PERCENT = re.compile(r"百分之 ?(\d++(?:\.\d++)?)")
_MINUS = re.compile(r"(?:マイナス|[负負]) ?(?=\d)")
_PARTS_OF = ("分の", "分之")


def with_plain_numerals(text: str) -> str:
    """Write `３６０`, `2万5000` and `六十` in ASCII digits, with a space between a number and the words around it."""
    if text.isascii() or not _ANY.search(text):
        return text
    text = _WIDE_THOUSANDS.sub(",", text).translate(_PUNCTUATION)
    text = _WIDE.sub(lambda wide: unicodedata.normalize("NFKC", wide[0]), text)
    text = _NUMERAL.sub(_in_digits, text)
    text = _FRACTION.sub(r"\2/\1", _PERCENT.sub(r"\1%", text))
    return _TOUCHING.sub(" ", _MINUS.sub("-", text))


def _in_digits(numeral: re.Match[str]) -> str:
    parts = _PART.findall(numeral[0])
    if not _is_number(numeral, parts):
        return numeral[0]
    total = myriad = pending = Decimal(0)
    for part in parts:
        if part in _MYRIADS:
            total += (myriad + pending) * _MYRIADS[part]
            myriad = pending = Decimal(0)
        elif part in _PLACES:
            myriad += (pending or 1) * _PLACES[part]
            pending = Decimal(0)
        else:
            pending = pending * 10 + Decimal(_DIGITS.get(part, part.replace(",", "")))
    return f"{(total + myriad + pending).normalize():f}"


def _is_number(numeral: re.Match[str], parts: list[str]) -> bool:
    """Return whether the characters are a number to rewrite. Alone, most also begin words, as in 一共 and 十分."""
    if not parts or parts[0] in _MYRIADS or parts[0] == "천":
        return False
    if any(part[0].isdecimal() for part in parts):
        # In `5一共` the character begins the next word.
        return len(parts) > 1 and _DIGITS.keys().isdisjoint(parts)
    if len(parts) > 1:
        return True
    text, (start, end) = numeral.string, numeral.span()
    if text.startswith(_PARTS_OF, end) or text.endswith(_PARTS_OF, 0, start):
        return True
    declared = _DECLARED.search(text, max(0, start - 10), start) is not None
    if parts == ["一"]:
        return declared and not text.startswith(("共", "定", "样"), end)
    return declared or _COUNTER.match(text, end) is not None
