"""What goes wrong with a store that its owner can mend."""

from moodwatch.errors import MoodwatchError


class StoreError(MoodwatchError):
    """The database is missing, unreachable, locked, full or damaged."""
