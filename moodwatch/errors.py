"""The error that users see as a message instead of a traceback."""


class MoodwatchError(Exception):
    """Something the user can fix. The message names the bad value and the remedy."""
