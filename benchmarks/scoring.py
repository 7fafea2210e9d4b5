"""Texts per CPU second, from strings to scores, for Scorer and its peers on one thread.

    python benchmarks/scoring.py DATA_FOLDER [--model DIR ...] [--peers-python PYTHON]

The texts are distinct test rows, half reviews and half tweets. The first run downloads DistilBERT and,
without --peers-python, installs an environment in which to convert it.
"""

import argparse
import random
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
from sklearn.linear_model import LogisticRegression
from threadpoolctl import threadpool_limits
from tokenizers import Tokenizer, Truncation, set_max_threads
from vaderSentiment.vaderSentiment import SentimentIntensityAnalyzer

from moodwatch.ingest.files import FileOptions
from moodwatch.scoring.runtime import batches_by_length, onnxruntime
from moodwatch.scoring.scorer import Scorer
from moodwatch.training.baselines import tfidf
from moodwatch.training.datasets import Example, read_sets
from moodwatch.training.environment import run_program

SETS = ("play-top20", "tweeteval-sentiment")
TEXTS_PER_SET = 5_000
DISTILBERT_TEXTS = 600
DISTILBERT_BATCH_TOKENS = 512
ROUNDS = 3
DISTILBERT, VADER = "DistilBERT SST-2, ONNX int8", "VADER"

Method = Callable[[list[str]], object]


def distilbert(folder: Path, python: Path | None) -> Method:
    if not (folder / "int8.onnx").exists():
        folder.mkdir(parents=True, exist_ok=True)
        program = Path(__file__).with_name("scoring_distilbert.py")
        run_program("converting DistilBERT", program, str(folder), python=python)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(folder / "int8.onnx", options, ["CPUExecutionProvider"])
    tokenizer = Tokenizer.from_file(folder / "tokenizer.json").compile()

    def score(texts: list[str]) -> None:
        ids = [each.ids for each in tokenizer.encode_batch(texts, truncation=Truncation(128))]
        for rows in batches_by_length(np.array([len(each) for each in ids]), DISTILBERT_BATCH_TOKENS):
            padded = np.array([ids[row] + [0] * (len(ids[rows[-1]]) - len(ids[row])) for row in rows])
            session.run(None, {"input_ids": padded, "attention_mask": (padded > 0).astype(np.int64)})

    return score


def linear_model(examples: list[Example]) -> Method:
    vectorizer = tfidf()
    features = vectorizer.fit_transform([example.text for example in examples])
    classifier = LogisticRegression(max_iter=300).fit(features, [example.label for example in examples])
    return lambda texts: classifier.predict_proba(vectorizer.transform(texts))


def in_calls_of(size: int, scorer: Scorer) -> Method:
    return lambda texts: [scorer.score(texts[start : start + size]) for start in range(0, len(texts), size)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("--model", type=Path, action="append", default=[], help="another model to time")
    parser.add_argument(
        "--peers", type=Path, default=Path("runs/distilbert"), help="where DistilBERT is kept"
    )
    parser.add_argument("--peers-python", type=Path, help="a Python with transformers, onnx and onnxruntime")
    arguments = parser.parse_args()
    set_max_threads(1)
    threadpool_limits(1)

    sets = read_sets([arguments.data / name for name in SETS], FileOptions(), ("dev", "test"))
    sampler = random.Random(0)
    distinct = [list(dict.fromkeys(example.text for example in data["test"])) for data in sets]
    texts = [text for each in distinct for text in sampler.sample(each, TEXTS_PER_SET)]
    sampler.shuffle(texts)

    scorer, vader = Scorer(device="cpu", threads=1), SentimentIntensityAnalyzer()
    methods: dict[str, tuple[Method, list[str]]] = {
        "Scorer": (scorer.score, texts),
        "Scorer, 500 texts a call": (in_calls_of(500, scorer), texts),
        "Scorer, 32 texts a call": (in_calls_of(32, scorer), texts),
        "Scorer, 1 text a call": (in_calls_of(1, scorer), texts[:2_000]),
        **{f"Scorer, {model}": (Scorer(model, "cpu", 1).score, texts) for model in arguments.model},
        "TF-IDF, logistic regression": (linear_model([e for data in sets for e in data["dev"]]), texts),
        VADER: (lambda batch: [vader.polarity_scores(text) for text in batch], texts),
        DISTILBERT: (distilbert(arguments.peers, arguments.peers_python), texts[:DISTILBERT_TEXTS]),
    }
    # Taking turns, and each method's best round, keeps a busy neighbour from favouring any.
    rates = dict.fromkeys(methods, 0.0)
    for _ in range(ROUNDS):
        for name, (method, batch) in methods.items():
            started = time.process_time()
            method(batch)
            rates[name] = max(rates[name], len(batch) / (time.process_time() - started))

    print(f"{len(texts):,} texts of {np.mean([len(text) for text in texts]):.0f} characters on average\n")
    print("| Method | Texts per CPU second | Times DistilBERT | Times VADER |\n|---|--:|--:|--:|")
    for name, rate in rates.items():
        print(f"| {name} | {rate:,.0f} | {rate / rates[DISTILBERT]:.0f} | {rate / rates[VADER]:.2f} |")
    print(
        f"\nThe language check takes {language_check_share(scorer, texts, rates['Scorer']):.1%} of that time."
    )


def language_check_share(scorer: Scorer, texts: list[str], texts_per_second: float) -> float:
    tokens = scorer._model.encoder.encode(texts)
    started = time.process_time()
    tokens.sums(scorer._model.language_weights)
    return (time.process_time() - started) * texts_per_second / len(texts)


if __name__ == "__main__":
    main()
