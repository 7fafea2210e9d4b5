"""Normalises a text while keeping what carries sentiment. Training and serving both go through here.

Most steps sit behind a substring test, which costs a fiftieth of a regular expression's scan. Every
pattern is linear in the length of the text.
"""

import html
import re
import string
import unicodedata

# Stands after shouted or stretched words, whose spelling is then made plain.
EMPHASIS = "↑"
EMOJI_RANGES = (
    (0x2194, 0x21AA),
    (0x231A, 0x23FF),
    (0x25A0, 0x27BF),
    (0x2934, 0x2935),
    (0x2B05, 0x2B55),
    (0x1F004, 0x1FAFF),
)

_EMOJI_CLASS = "".join(f"{chr(first)}-{chr(last)}" for first, last in EMOJI_RANGES)
_EMOJI_RUN = re.compile(f"([{_EMOJI_CLASS}])(\\1)?\\1*")
# Halves of surrogate pairs, variation selectors, joiners, keycaps, skin tones and tags.
_INVISIBLE = re.compile(
    "[\ud800-\udfff\ufe00-\ufe0f\u200b-\u200f\u20e3\ufffd\U0001f3fb-\U0001f3ff\U000e0000-\U000e007f]+"
)
_APOSTROPHE = re.compile("[‘’ʼ´′]")
_ENTITY = re.compile(r"&#?\w{1,10};")
_TAG = re.compile(r"</?(?:a|b|blockquote|br|code|div|em|h\d|i|img|li|ol|p|pre|span|strong|u|ul)\b[^<>]*+>")
_LINK = re.compile(r"https?://\S+|www\.\w\S+")
_HANDLE = re.compile(r"@(?<!\w@)\w[\w.@-]*(?<![.@-])(?:\s+@\w+)*")
_HASHTAG = re.compile(r"#\w+")
_WORD_BREAK = re.compile(r"(?<=[a-z])(?=[A-Z\d])|(?<=[A-Z])(?=[A-Z][a-z])|_")
_EMOTICON = re.compile(r"[:;=]['-]?(?:\)+|\(+|[DPp/](?![\w/]))|</?3+(?![\w%])")
_MOUTHS = {")": "😊", "(": "😞", "D": "😃", "P": "😛", "p": "😛", "/": "😕", "3": "❤"}
_SHOUTED = re.compile(r"[A-Z][A-Z][A-Z][A-Z]+(?:[ '][A-Z]+\b)*[A-Za-z]*")
_CAPITALS_AS_A = bytes.maketrans(string.ascii_uppercase.encode(), b"A" * 26)
_ANY_TRIPLE = re.compile(r"(.)\1\1", re.DOTALL)
# A match runs to the end of its word, so that the mark of emphasis can follow the word.
_STRETCHED_WORD = re.compile(r"([a-z!?.*])\1\1[a-z!?.*]*")
_STRETCHED_RUN = re.compile(r"(.)\1\1+")


def clean(text: str) -> str:
    """Lower-case text in which links are gone, handles are "@", and emoticons are emoji."""
    if "&" in text:
        text = _ENTITY.sub(lambda entity: html.unescape(entity[0]), text)
    if not text.isascii():
        text = unicodedata.normalize("NFKC", _APOSTROPHE.sub("'", _INVISIBLE.sub("", text)))
        text = _EMOJI_RUN.sub(r" \1 \2 ", text)
    if "<" in text:
        text = _TAG.sub(" ", text)
    if "://" in text or "www." in text:
        text = _LINK.sub(" ", text)
    if "@" in text:
        text = _HANDLE.sub("@", text)
    if "#" in text:
        text = _HASHTAG.sub(lambda tag: _WORD_BREAK.sub(" ", tag[0]), text)
    if ":" in text or ";" in text or "=" in text or "<" in text:
        text = _EMOTICON.sub(_emoticon_as_emoji, text)
    if b"AAAA" in text.encode().translate(_CAPITALS_AS_A):
        text = _SHOUTED.sub(_marked, text)
    text = text.lower()
    if _ANY_TRIPLE.search(text):
        text = _STRETCHED_WORD.sub(_unstretched_word, text)
    if "`" in text:
        text = text.replace("`", "'")
    if "'" in text:
        # Half of all writers leave these apostrophes out, so both spellings become one token.
        text = text.replace("n't", "nt").replace("it's", "its").replace("i'm", "im").replace("i've", "ive")
    return text


def _emoticon_as_emoji(match: re.Match[str]) -> str:
    return " 💔 " if match[0].startswith("</") else f" {_MOUTHS[match[0][-1]]} "


def _marked(match: re.Match[str]) -> str:
    return f"{match[0]} {EMPHASIS} "


def _unstretched_word(match: re.Match[str]) -> str:
    plain = _STRETCHED_RUN.sub(_unstretched_run, match[0])
    return f"{plain} {EMPHASIS} " if match[1].isalpha() else plain


def _unstretched_run(run: re.Match[str]) -> str:
    # "gooood", "sweeeet" and "!!!!" keep a pair; "baaaad" and "niceeee" do not.
    inside_word = run.string[run.end() : run.end() + 1].isalpha()
    return run[1] * 2 if run[1] in "ols!?.*" or (run[1] == "e" and inside_word) else run[1]
