"""What mentions can be filtered, ordered and counted by. Each field is defined once, in SQL."""

from typing import Any, NamedTuple, Protocol

from sqlalchemy import BigInteger, ColumnElement, LargeBinary, case, cast, func, literal

from moodwatch.store.schema import mentions

# Before any real time, so that undated mentions come last.
UNDATED = -(2**62)
# The type of a field that holds a string, which is packed as a number into a list of names.
NAME = "<u2"
# Well within SQLite's limit for LIKE.
_LONGEST_PATTERN = 1_000

_ROW = mentions.c
_REVIEWABLE = _ROW.correction.is_(None) & (_ROW.predicted != "unscored") & (_ROW.text != "")
_AGAINST_STARS = ((_ROW.predicted == "negative") & (_ROW.rating >= 3.5)) | (
    (_ROW.predicted == "positive") & (_ROW.rating < 2.5)
)


class Field(NamedTuple):
    expression: ColumnElement[Any]
    dtype: str


class TopicFinder(Protocol):
    """What the store needs of the topics."""

    names: list[str]
    # Changes when a text could get other topics.
    fingerprint: str

    def of(self, text: str) -> set[str]: ...


def _name(column: ColumnElement[Any]) -> Field:
    # Also hides the column from SQLite's planner, which would use its index for each range of numbers.
    return Field(func.coalesce(column, ""), NAME)


def _flag(condition: ColumnElement[bool]) -> Field:
    return Field(case((condition, 1), else_=0), "u1")


def _probability_of_prediction() -> ColumnElement[float]:
    return case(*((_ROW.predicted == name, _ROW[name]) for name in ("negative", "neutral", "positive")))


# Stored blocks hold these, so a change here needs a migration that empties `search_blocks`.
FIELDS = {
    "present": Field(literal(1), "u1"),
    "time": Field(func.coalesce(_ROW.revised_at, literal(UNDATED, BigInteger)), "<i8"),
    **{name: _name(_ROW[name]) for name in ("subject", "source", "version", "model", "sentiment")},
    "rating": Field(func.coalesce(_ROW.rating, 0), "<f8"),
    "bug_report": _flag(_ROW.bug_report),
    "feature_request": _flag(_ROW.feature_request),
    # Once a person has judged a mention, it is certain and leaves both queues.
    "certainty": Field(func.coalesce(case((_REVIEWABLE, _probability_of_prediction())), 1), "<f8"),
    "disagreeing": _flag(_REVIEWABLE & _AGAINST_STARS),
    "corrected": _flag(_ROW.correction.is_not(None)),
}
TOPIC_BITS = LETTER_BITS = "<u4"


def has_word_in_sqlite(word: str) -> ColumnElement[bool]:
    """SQLite's own matching knows only ASCII, and is several times faster than a call to Python."""
    is_ascii = func.length(_ROW.text) == func.length(cast(_ROW.text, LargeBinary))
    in_any_text = func.instr(func.casefold(_ROW.text), word) > 0
    if not word.isascii() or "\0" in word:
        return ~is_ascii & in_any_text
    if len(word) > _LONGEST_PATTERN:
        return in_any_text
    return case((is_ascii, _ROW.text.contains(word, autoescape=True)), else_=in_any_text)


def topic_bits(topics: TopicFinder, text: str) -> int:
    """One bit for each topic of the text, in the order of `topics.names`."""
    found = topics.of(text)
    return sum(1 << topics.names.index(topic) for topic in found) if found else 0
