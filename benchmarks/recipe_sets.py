"""Makes the sets that benchmarks/recipes.py needs and the public data folder does not hold."""

import json
import lzma
import random
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from moodwatch.training.datasets import text_key

Rows = list[dict[str, Any]]
TWEETS_PER_CLASS = 5_000
TABLE_ROWS = 20_000


def public_rows(folder: Path) -> Rows:
    return [json.loads(line) for path in sorted(folder.glob("*.jsonl.xz")) for line in lzma.open(path)]


def balanced_tweets(folder: Path) -> Rows:
    distinct = list({text_key(row["text"]): row for row in public_rows(folder)}.values())
    chooser = random.Random(42)
    return [
        row
        for label in ("negative", "positive")
        for row in chooser.sample([row for row in distinct if row["label"] == label], TWEETS_PER_CLASS)
    ]


def school_results() -> Rows:
    """Made-up rows like the paper's. The mean score follows the same ability as the share, with noise."""
    generator = np.random.default_rng(42)
    grades, ability = generator.integers(3, 12, TABLE_ROWS), generator.normal(size=TABLE_ROWS)
    tested = 15 + generator.lognormal(3.3, 1.1, TABLE_ROWS).astype(int)
    proficient = generator.binomial(tested, 1 / (1 + np.exp(0.6 - 0.85 * ability)))
    scores = 2_400 + 18 * grades + 30 * (ability + generator.normal(0, 1, TABLE_ROWS))
    columns = {"grade": grades, "tested": tested, "proficient": proficient, "mean_score": scores.round(1)}
    shares = columns["percent_proficient"] = (100 * proficient / tested).round(2)
    # With a label of its own, training cannot know that it is a bin of a column.
    columns["label"] = np.array(["negative", "neutral", "positive"])[np.searchsorted([50, 75], shares)]
    return [{name: column[row].item() for name, column in columns.items()} for row in range(TABLE_ROWS)]


def data_set(name: str, data: Path, work: Path) -> Path:
    """A public set's folder, or a made set's, split at random into four fifths and one as in the papers."""
    makers: dict[str, Callable[[], Rows]] = {
        "balanced-tweeteval": lambda: balanced_tweets(data / "tweeteval-sentiment"),
        "balanced-kaggle-tweets": lambda: balanced_tweets(data / "tweets-sentiment-extraction"),
        "play-payments-random": lambda: public_rows(data / "play-payments"),
        "school-results": school_results,
    }
    if name not in makers:
        return data / name
    folder = work / "sets" / name
    if not (folder / "test.jsonl").exists():
        rows = makers[name]()
        random.Random(42).shuffle(rows)
        folder.mkdir(parents=True, exist_ok=True)
        for split, part in (("train", rows[len(rows) // 5 :]), ("test", rows[: len(rows) // 5])):
            (folder / f"{split}.jsonl").write_text("".join(json.dumps(row) + "\n" for row in part))
    return folder
