"""Whole-word matching, so that a search for "Plantr" does not count a post about "plantrooms"."""

import re
import unicodedata
from collections.abc import Sequence
from typing import Annotated

import msgspec

Keyword = Annotated[str, msgspec.Meta(pattern=r"\S", max_length=200)]

# Thai, Japanese and Chinese put no space between words, and Korean joins particles to them.
_UNSPACED = "\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af"
_LETTER = f"[^\\W{_UNSPACED}]"


class Keywords:
    """Matches a text that has any of `wanted`, if there are any, and none of `excluded`."""

    def __init__(self, wanted: Sequence[str], excluded: Sequence[str]) -> None:
        self._wanted = _any_of(wanted)
        self._excluded = _any_of(excluded)

    def match(self, text: str) -> bool:
        text = _fold(text)
        if self._wanted and not self._wanted.search(text):
            return False
        return not (self._excluded and self._excluded.search(text))


def _fold(text: str) -> str:
    # NFKC would spell ™ as two letters on the end of the brand.
    return unicodedata.normalize("NFKC", text.replace("™", " ")).casefold().replace("’", "'")


def _any_of(phrases: Sequence[str]) -> re.Pattern[str] | None:
    return re.compile("|".join(_whole(_fold(phrase).strip()) for phrase in phrases)) if phrases else None


def _whole(phrase: str) -> str:
    first, rest = re.escape(phrase[:1]), r"\s+".join(map(re.escape, re.split(r"\s+", phrase[1:])))
    # The check for a letter before comes after the first character, which lets the search skip ahead.
    before = f"(?<!{_LETTER}.)" if re.match(_LETTER, phrase[:1]) else ""
    after = f"(?!{_LETTER})" if re.match(_LETTER, phrase[-1:]) else ""
    return first + before + rest + after
