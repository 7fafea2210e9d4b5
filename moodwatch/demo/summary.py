"""What the demo shows in the terminal, read from the store like any other report."""

from collections import Counter, defaultdict
from datetime import datetime, timedelta

from rich.console import Group
from rich.panel import Panel
from rich.table import Table
from rich.text import Text

from moodwatch.demo.story import LIVE, SUBJECT
from moodwatch.mention import to_microseconds
from moodwatch.settings import Settings
from moodwatch.signals.incidents import list_incidents
from moodwatch.signals.text import render_incident
from moodwatch.store.database import Store
from moodwatch.store.search import Search, find_mentions

_ROW_HOURS = 2
_BAR_CHARACTERS = 30


def summary(store: Store, settings: Settings, now: datetime) -> Group:
    incidents = list_incidents(store, settings, subject=SUBJECT, open_only=True)
    panels = [Panel(Text(render_incident(incident)), border_style="red") for incident in incidents]
    return Group(_timeline(store, now), *panels)


def _timeline(store: Store, now: datetime) -> Table:
    live_rows = LIVE // timedelta(hours=_ROW_HOURS)
    sentiments: defaultdict[int, Counter[str]] = defaultdict(Counter)
    newest_version: dict[int, str] = {}
    with store.reading() as connection:
        for mention in find_mentions(connection, Search(subject=SUBJECT)):
            age = timedelta(microseconds=to_microseconds(now) - (mention.revised_at or 0))
            row = min(age // timedelta(hours=_ROW_HOURS), live_rows)
            sentiments[row][mention.sentiment] += 1
            newest_version[row] = max(newest_version.get(row, ""), mention.version or "")

    table = Table("When", "Version", "Mentions", "Negative", box=None)
    for row, counts in sorted(sentiments.items(), reverse=True):
        share = counts["negative"] / counts.total()
        table.add_row(
            "3 weeks before" if row == live_rows else f"{(row + 1) * _ROW_HOURS} hours ago",
            newest_version[row],
            f"{counts.total():8,}",
            f"{share:4.0%} [magenta]{'█' * round(share * _BAR_CHARACTERS)}",
        )
    return table
