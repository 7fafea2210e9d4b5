"""Composes the demo's mentions: three calm weeks, then version 5.2.0."""

import random
import tomllib
from datetime import datetime, timedelta
from importlib.resources import files

from moodwatch.mention import Mention

SUBJECT = "Trailpost"
BAD_VERSION = "5.2.0"
HISTORY = timedelta(days=21)
# The stretch that plays out on screen, and how far into it the release comes.
LIVE = timedelta(hours=12)
RELEASE_AFTER = timedelta(hours=4)

_CALM_MENTIONS_PER_HOUR = 4
_RELEASE_MENTIONS_PER_HOUR = 22
_STARS = {"praise": (4, 5, 5), "mixed": (3,), "grumble": (1, 2), "outage": (1, 1, 2)}
_CALM_REVIEWS = {"praise": 76, "mixed": 11, "grumble": 13}
_CALM_POSTS = {"praise": 45, "chatter": 45, "grumble": 10}


def story(now: datetime) -> list[Mention]:
    """The same mentions every time, in time order and ending at `now`."""
    sentences = tomllib.loads(files(__package__).joinpath("sentences.toml").read_text(encoding="utf-8"))
    chance = random.Random(0)
    released_at = now - LIVE + RELEASE_AFTER
    mentions: list[Mention] = []
    time = now - HISTORY
    while time < now:
        is_released = time >= released_at
        is_review = chance.random() < 0.75
        version = "5.0.3" if time < now - HISTORY / 2 else "5.1.0"
        moods = _CALM_REVIEWS if is_review else _CALM_POSTS
        if is_released and chance.random() < 0.8:
            version, moods = BAD_VERSION, moods | {"outage": 170}
        (mood,) = chance.choices(list(moods), list(moods.values()))
        text = chance.choice(sentences[mood])
        if chance.random() < 0.8:
            text += " " + chance.choice(sentences[f"{mood}_more"])
        mentions.append(
            Mention(
                text=text,
                id=str(len(mentions)),
                subject=SUBJECT,
                source="demo-reviews" if is_review else "demo-posts",
                kind="review" if is_review else "post",
                created_at=time.replace(microsecond=0),
                fetched_at=time,
                rating=chance.choice(_STARS[mood]) if is_review else None,
                version=version if is_review else None,
                url=f"https://example.com/trailpost/{len(mentions)}",
            )
        )
        rate = _RELEASE_MENTIONS_PER_HOUR if is_released else _CALM_MENTIONS_PER_HOUR
        time += timedelta(hours=chance.expovariate(rate))
    return mentions
