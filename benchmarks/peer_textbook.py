"""A Faust agent as its tutorial would write one: a `faust.Record`, and one mention at a time.

It has moodwatch's own admission, scorer and store, and takes its settings from the environment.
"""

from pathlib import Path

import faust
import msgspec

from moodwatch.admission import admit
from moodwatch.mention import Mention
from moodwatch.scoring.scorer import Scorer
from moodwatch.settings import load_settings
from moodwatch.store.database import Store
from moodwatch.store.revisions import Revisions
from moodwatch.store.writer import write_batch


class Review(faust.Record):
    id: str
    text: str
    subject: str
    source: str
    created_at: str
    rating: int
    version: str
    lang: str


settings = load_settings(None)
store, scorer = Store(settings.store), Scorer(device="cpu", threads=1)
app = faust.App(
    settings.mentions_topic,
    broker=f"kafka://{settings.broker}",
    datadir=Path(settings.store).with_name("faust"),
    topic_allow_declare=False,
    topic_disable_leader=True,
    stream_recovery_delay=0,
)


@app.agent(app.topic(settings.mentions_topic, value_type=Review))
async def score_and_store(reviews: faust.StreamT[Review]) -> None:
    async for review in reviews:
        [mention], _ = admit([msgspec.convert(review.asdict(), Mention)])
        [score] = scorer.score([mention.text])
        with store.writing() as connection:
            write_batch(connection, Revisions.of([mention], [score], scorer.model_version))


if __name__ == "__main__":
    app.main()
