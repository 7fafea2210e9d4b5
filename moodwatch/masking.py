"""Hides e-mail addresses and phone numbers before a text reaches Kafka or the store."""

import re

# The look-behind lets a match start only at the head of a run, which keeps the search linear.
_EMAIL = re.compile(r"(?<![\w.+%-])[\w.+%-]++@(?:[\w-]++\.)+[^\W\d_]{2,}")
_LEAST_DIGITS = 7
_MORE_DIGITS = rf"(?:[ ().\u00a0\u2010-\u2013-]{{0,2}}+\d){{{_LEAST_DIGITS - 1},}}+"
_LONG_NUMBER = re.compile(rf"\d{_MORE_DIGITS}")
# Links are matched so as to be passed over, except the kind that dials a number.
_LINK_OR_NUMBER = re.compile(
    rf"https?://(?!wa\.me|api\.whatsapp)\S+|(?<![\d$€£₹])(?P<number>[+(]{{0,2}}\d{_MORE_DIGITS})"
)
_DATE = re.compile(r"(?<!\d)(?:(?:19|20)\d\d[.-]\d\d?[.-]\d\d?|\d\d?[.-]\d\d?[.-](?:19|20)\d\d)(?!\d)")
# Forms that are phone numbers although they are short, or dotted like a version.
_PHONE_FORM = re.compile(r"^\d{3}-\d{4}$|\d{3}[.-]\d{3}[.-]\d{4}|0\d(?:\.\d\d){4}|(?<![\d.])\d{10}")
_DOT_BETWEEN_DIGITS = re.compile(r"\d\.\d")


def mask(text: str) -> str:
    """Replace each address with `[email]` and each phone number with `[phone]`."""
    if "@" in text:
        text = _EMAIL.sub("[email]", text)
    # Counting the digits is quicker than the search, and few texts have enough.
    if text.isascii() and len(text) - len(text.encode().translate(None, b"0123456789")) < _LEAST_DIGITS:
        return text
    if _LONG_NUMBER.search(text):
        text = _LINK_OR_NUMBER.sub(lambda match: "[phone]" if _is_phone(match["number"]) else match[0], text)
    return text


def _is_phone(number: str | None) -> bool:
    if number is None:
        return False
    if "+" in number or _PHONE_FORM.search(number):
        return True
    undated = _DATE.sub("", number)
    return not _DOT_BETWEEN_DIGITS.search(undated) and sum(map(str.isdigit, undated)) >= 9
