"""Hides e-mail addresses and phone numbers before a text reaches Kafka or the store."""

import re

# The look-behinds let a match start only at the head of a run, which keeps both searches linear.
_EMAIL = re.compile(r"(?<![\w.+%@-])[\w.+%-]++@(?:[\w-]++\.)+[^\W\d_]{2,}")
_NUMBER = re.compile(r"(?<![\d/=#$€£₹])(?<![\w/][.-])(?<![A-Za-z_])[+(]{0,2}\d(?:[ ().\u00a0-]{0,2}\d){6,}+")
_ENOUGH_DIGITS = re.compile(r"\d(?:[ ().\u00a0-]{0,2}\d){6}")
_DATE = re.compile(r"(?<!\d)(?:(?:19|20)\d\d[.-]\d\d?[.-]\d\d?|\d\d?[.-]\d\d?[.-](?:19|20)\d\d)(?!\d)")
# Dotted numbers are mostly versions; these are the two dotted forms that phone numbers take.
_DOTTED_PHONE = re.compile(r"(?:1\.)?\d{3}\.\d{3}\.\d{4}|0\d(?:\.\d\d){4}")
_LOCAL_PHONE = re.compile(r"\d{3}-\d{4}")
_DOT_BETWEEN_DIGITS = re.compile(r"\d\.\d")


def mask(text: str) -> str:
    """Replace each address with `[email]` and each phone number with `[phone]`."""
    if "@" in text:
        text = _EMAIL.sub("[email]", text)
    if _ENOUGH_DIGITS.search(text):
        text = _NUMBER.sub(lambda match: "[phone]" if _is_phone(match[0]) else match[0], text)
    return text


def _is_phone(number: str) -> bool:
    if "+" in number:
        return True
    if _DOT_BETWEEN_DIGITS.search(number):
        return _DOTTED_PHONE.search(number) is not None
    digits = sum(character.isdigit() for character in _DATE.sub("", number))
    return digits >= 9 or _LOCAL_PHONE.fullmatch(number) is not None
