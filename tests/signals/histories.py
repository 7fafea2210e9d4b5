"""Model-written mention histories, and a store filled with them by their stars."""

import random
from datetime import UTC, datetime, timedelta
from itertools import count

from moodwatch.mention import Mention
from moodwatch.scoring.scorer import Score
from moodwatch.stream.embedded import EmbeddedRunner
from moodwatch.stream.processor import Processor

NOW = datetime.now(UTC).replace(microsecond=0)
SETTLED = timedelta(seconds=20)
USUAL_COMPLAINTS = ["Too expensive for what it does", "The colours are ugly", "I miss the old icon"]
CRASHES = ["It crashes on startup", "Crashing after the update", "One crash after another", "Always crashed"]
PRAISE = ["Lovely for my plants", "Does the job", "My ferns are thriving"]

_ids = count()


class StarsOnly:
    provider = "test"
    feature_names = ()

    def __init__(self, model_version):
        self.model_version = model_version

    def start(self, texts, kind, features):
        return lambda: [Score("unscored", None, None, None)] * len(texts)


def publish(store, mentions, model="stars"):
    EmbeddedRunner(Processor(store, StarsOnly(model))).publish(mentions)


def phase(mentions, share, complaints=USUAL_COMPLAINTS, **fields):
    """Negative mentions spread evenly, so that a test's outcome owes nothing to luck."""
    made = []
    for index in range(mentions):
        is_negative = int((index + 1) * share) > int(index * share)
        number = next(_ids)
        text = f"{random.Random(index).choice(complaints if is_negative else PRAISE)}. {number}"
        made.append(
            Mention(
                text=text,
                id=f"m{number}",
                rating=1 if is_negative else 5,
                **{"subject": "Plantr", "source": "play", "url": f"https://example.com/r/{number}", **fields},
            )
        )
    return made


def dated(*phases, end=NOW, step=timedelta(minutes=10)):
    mentions = [mention for part in phases for mention in part]
    for index, mention in enumerate(reversed(mentions)):
        mention.created_at = end - index * step
    return mentions


def after(start, *phases, step=timedelta(minutes=10)):
    return dated(*phases, end=start + step * sum(map(len, phases)), step=step)


def outage(end=NOW, **fields):
    """A calm week on one version, then ten hours of crashes on the next."""
    calm = phase(1000, 0.1, version="4.9", **fields)
    return dated(calm, phase(60, 0.7, CRASHES, version="4.10", **fields), end=end)


def settle(monitor, now=NOW):
    """One pass finds an incident; a later one, with no old mentions in between, pages."""
    monitor.step(now)
    monitor.step(now + SETTLED)
