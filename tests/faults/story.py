"""Made-up input with repeats, edits, deletions, bad rows and one incident; and what became of it."""

import json
from collections import Counter
from datetime import UTC, datetime, timedelta
from typing import NamedTuple

from sqlalchemy import select

from moodwatch.mention import SENTIMENTS
from moodwatch.settings import Settings
from moodwatch.signals.monitor import Monitor
from moodwatch.store import schema
from moodwatch.store.aggregates import stream_totals
from moodwatch.store.incidents import find_incidents
from moodwatch.store.sources import load_position

PRAISE = ("Wonderful app, I love it!", "Great, does the job.", "Excellent and easy to use.")
COMPLAINTS = ("Terrible, it crashes.", "Awful update, useless now.", "Worst app, I hate it.")
INCIDENT_MENTIONS = 1_000
# First arrivals depend on whether a deletion overtakes its mention, so deletions have a subject of their own.
DELETIONS_SUBJECT = "Churn"
_NOW = datetime.now(UTC)
_SPAN = timedelta(days=20)
_SCORE_TOLERANCE_UNITS = 100


def write_story(path, numbers, mentions, source="play"):
    """Append some of the story's mentions. Returns how many should stay, and how many be set aside.

    One subject takes most of the volume. Another turns sour in the last day.
    """
    rows = [row | {"source": source} for number in numbers for row in _rows(number, mentions)]
    with path.open("a") as file:
        file.write("".join(json.dumps(row) + "\n" for row in rows))
    bad = sum("rating" in row for row in rows)
    return len(numbers) - bad - sum("deleted" in row for row in rows), bad


def _rows(number, mentions):
    def row(subject, is_negative, age):
        text = f"{(COMPLAINTS if is_negative else PRAISE)[number % 3]} Day {number % 997}."
        time = (_NOW - _SPAN * age).isoformat()
        return {"id": f"m{number}", "subject": subject, "text": text, "created_at": time}

    place, rest = divmod(number, mentions // INCIDENT_MENTIONS)
    if rest == 0 and place < INCIDENT_MENTIONS:
        # Newest first: the incident opens early, and its history keeps changing through every fault.
        return [row("Plantr", place < 50 or place % 10 == 0, place / INCIDENT_MENTIONS)]
    age, fate = 1 - number / mentions, number % 101
    usual = row("Trailpost", number % 7 == 0, age)
    if fate == 1:
        return [
            usual | {"subject": DELETIONS_SUBJECT},
            {"id": usual["id"], "deleted": True},
        ]
    if fate == 2:
        edit = row("Trailpost", True, age - 1 / mentions)
        return [usual, usual | {"text": edit["text"], "updated_at": edit["created_at"]}]
    return {3: [usual, usual], 4: [usual | {"rating": 9}]}.get(fate, [usual])


def count(store, source="play"):
    with store.reading() as connection:
        rows = [row for row in stream_totals(connection) if row.source == source]
    return sum(getattr(row, name) for row in rows for name in SENTIMENTS)


def rows_published(store, source_name):
    with store.reading() as connection:
        return json.loads(load_position(connection, source_name) or "{}").get("rows", 0)


class Detector:
    """Runs the detector on a clock that skips its wait for a backfill to end."""

    def __init__(self, store):
        self._monitor, self._skipped = Monitor(store, Settings()), timedelta()

    def catch_up(self):
        for _ in range(2):
            self._monitor.step(datetime.now(UTC) + self._skipped)
            self._skipped += timedelta(seconds=20)


class Contents(NamedTuple):
    mentions: dict
    current: dict
    received: dict
    buckets: dict
    dead_letters: Counter
    paged_incidents: list


def contents(store):
    table = schema.mentions
    judged = select(table.c.subject, table.c.id, table.c.text, table.c.revised_at, table.c.sentiment)
    with store.reading() as connection:
        streams = stream_totals(connection)
        rows = connection.execute(judged.execution_options(yield_per=10_000))
        letters = select(schema.dead_letters.c.id, schema.dead_letters.c.reason)
        return Contents(
            {hash(row[:2]): hash(row[2:]) for row in rows},
            {(row.subject, row.source, name): getattr(row, name) for row in streams for name in SENTIMENTS},
            {
                (row.subject, row.source): sum(getattr(row, f"received_{name}") for name in SENTIMENTS)
                for row in streams
                if row.subject != DELETIONS_SUBJECT
            },
            {row[:3]: row._asdict() for row in connection.execute(select(schema.buckets)) if any(row[3:])},
            Counter(map(tuple, connection.execute(letters))),
            [(row.subject, row.started_at) for row in find_incidents(connection) if row.pages],
        )


def damage(actual, expected):
    """How far a store is from that of an undisturbed run. Every figure should be zero."""
    surplus = (Counter(getattr(actual, name)) - Counter(getattr(expected, name)) for name in _COUNTERS)
    return {
        "lost": len(expected.mentions.keys() - actual.mentions.keys())
        + (expected.dead_letters - actual.dead_letters).total(),
        "counted twice": sum(each.total() for each in surplus),
        "not counted": sum(
            (Counter(getattr(expected, name)) - Counter(getattr(actual, name))).total() for name in _COUNTERS
        ),
        "stale or undeleted": sum(
            expected.mentions.get(key) != value for key, value in actual.mentions.items()
        ),
        "wrong buckets": sum(
            not _same_bucket(actual.buckets.get(key), expected.buckets.get(key))
            for key in actual.buckets.keys() | expected.buckets.keys()
        ),
        "incidents missed": (Counter(expected.paged_incidents) - Counter(actual.paged_incidents)).total(),
        "incidents opened twice": max(0, len(actual.paged_incidents) - len(expected.paged_incidents)),
    }


_COUNTERS = ("current", "received", "dead_letters")


def _same_bucket(one, other):
    """A score's last digits can depend on the shape of its batch."""
    if not (one and other) or one | {"score_sum": 0} != other | {"score_sum": 0}:
        return False
    tolerance = _SCORE_TOLERANCE_UNITS * sum(one[name] for name in SENTIMENTS)
    return abs(one["score_sum"] - other["score_sum"]) <= tolerance
