"""Texts per CPU second, from strings to scores, for Scorer and its peers on one thread.

    python benchmarks/scoring.py DATA_FOLDER [--model DIR ...] [--peers-python PYTHON] [--plot FILE]

The texts are distinct test rows, half reviews and half tweets. Accuracy is on the first 4,000, for those
that are negative or positive, since DistilBERT has no third class. The first run downloads DistilBERT and,
without --peers-python, installs an environment in which to convert it.
"""

import argparse
import random
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from sklearn.linear_model import LogisticRegression
from threadpoolctl import threadpool_limits
from tokenizers import Tokenizer, Truncation, set_max_threads
from vaderSentiment.vaderSentiment import SentimentIntensityAnalyzer

from moodwatch.ingest.files import FileOptions
from moodwatch.scoring.bundle import POLARITIES
from moodwatch.scoring.runtime import batches_by_length, onnxruntime
from moodwatch.scoring.scorer import Scorer
from moodwatch.training.baselines import tfidf
from moodwatch.training.datasets import Example, read_sets
from moodwatch.training.environment import run_program

SETS = ("play-top20", "tweeteval-sentiment")
TEXTS_PER_SET = 5_000
JUDGED_TEXTS = 4_000
LINEAR_TRAINING_TEXTS = 40_000
DISTILBERT_TEXTS = 600
DISTILBERT_BATCH_TOKENS = 512
ROUNDS = 5
DISTILBERT, VADER = "DistilBERT SST-2, ONNX int8", "VADER"

# For each text, a number that is above zero if the method leans positive.
Method = Callable[[list[Example]], list[float]]


def distilbert(folder: Path, python: Path | None) -> Method:
    if not (folder / "int8.onnx").exists():
        folder.mkdir(parents=True, exist_ok=True)
        program = Path(__file__).with_name("scoring_distilbert.py")
        run_program("converting DistilBERT", program, str(folder), python=python)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(folder / "int8.onnx", options, ["CPUExecutionProvider"])
    tokenizer = Tokenizer.from_file(folder / "tokenizer.json").compile()

    def score(examples: list[Example]) -> list[float]:
        encodings = tokenizer.encode_batch([e.text for e in examples], truncation=Truncation(128))
        ids, leanings = [each.ids for each in encodings], np.empty(len(examples))
        for rows in batches_by_length(np.array([len(each) for each in ids]), DISTILBERT_BATCH_TOKENS):
            padded = np.array([ids[row] + [0] * (len(ids[rows[-1]]) - len(ids[row])) for row in rows])
            inputs = {"input_ids": padded, "attention_mask": (padded > 0).astype(np.int64)}
            leanings[rows] = session.run(None, inputs)[0] @ (-1, 1)
        return leanings.tolist()

    return score


def linear_model(known: list[Example]) -> Method:
    vectorizer = tfidf()
    features = vectorizer.fit_transform([e.text for e in known])
    classifier = LogisticRegression(class_weight="balanced", max_iter=300).fit(
        features, [e.label for e in known]
    )
    return lambda examples: (
        classifier.predict_proba(vectorizer.transform([e.text for e in examples])) @ (-1, 0, 1)
    ).tolist()


def vader() -> Method:
    analyzer = SentimentIntensityAnalyzer()
    return lambda examples: [analyzer.polarity_scores(e.text)["compound"] for e in examples]


def ours(scorer: Scorer, call_texts: int = 2 * TEXTS_PER_SET) -> Method:
    def score(examples: list[Example]) -> list[float]:
        calls = (examples[start : start + call_texts] for start in range(0, len(examples), call_texts))
        scores = (scorer.score([e.text for e in call], [e.kind for e in call]) for call in calls)
        return [each.positive - each.negative for call in scores for each in call]

    return score


def accuracy(method: Method, examples: list[Example]) -> float:
    """A tie counts as half right."""
    polar = [e for e in examples[:JUDGED_TEXTS] if POLARITIES[e.label] != "neutral"]
    signs = [1 if POLARITIES[e.label] == "positive" else -1 for e in polar]
    return 50 + 50 * float(np.mean(np.sign(method(polar)) * signs))


def plot(rates: dict[str, float], accuracies: dict[str, float], path: Path) -> None:
    figure = Figure(figsize=(7, 3.6), layout="constrained")
    axes = figure.subplots()
    for name, value in accuracies.items():
        is_ours, is_slow = name.startswith("Scorer"), rates[name] < max(rates.values()) / 10
        axes.scatter(rates[name], value, color="#d55e00" if is_ours else "#0072b2", zorder=2)
        # Other models lie close to the shipped one, so their names go underneath.
        offset = (8, -18) if name.startswith("Scorer,") else (8 if is_slow else -8, -3)
        place = {"xytext": offset, "ha": "left" if is_slow else "right"}
        axes.annotate(name, (rates[name], value), textcoords="offset points", **place)
    axes.set(xscale="log", xlabel="Texts per CPU second", ylabel="Accuracy, negative or positive (%)")
    axes.xaxis.set_major_formatter("{x:,.0f}")
    axes.margins(0.1)
    axes.grid(alpha=0.3)
    axes.spines[["top", "right"]].set_visible(False)
    figure.savefig(path, dpi=120)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("--model", type=Path, action="append", default=[], help="another model to time")
    parser.add_argument(
        "--peers", type=Path, default=Path("runs/distilbert"), help="where DistilBERT is kept"
    )
    parser.add_argument("--peers-python", type=Path, help="a Python with transformers, onnx and onnxruntime")
    parser.add_argument("--plot", type=Path, help="draw accuracy against speed in this file")
    arguments = parser.parse_args()
    set_max_threads(1)
    threadpool_limits(1)

    sets = read_sets([arguments.data / name for name in SETS], FileOptions(), ("train", "test"))
    sampler = random.Random(0)
    distinct = [list({example.text: example for example in data["test"]}.values()) for data in sets]
    examples = [example for each in distinct for example in sampler.sample(each, TEXTS_PER_SET)]
    sampler.shuffle(examples)
    known = [example for data in sets for example in sampler.sample(data["train"], LINEAR_TRAINING_TEXTS)]

    scorer = Scorer(device="cpu", threads=1)
    methods: dict[str, tuple[Method, list[Example]]] = {
        "Scorer": (ours(scorer), examples),
        "Scorer, 500 texts a call": (ours(scorer, 500), examples),
        "Scorer, 32 texts a call": (ours(scorer, 32), examples),
        "Scorer, 1 text a call": (ours(scorer, 1), examples[:2_000]),
        **{f"Scorer, {model.name}": (ours(Scorer(model, "cpu", 1)), examples) for model in arguments.model},
        "TF-IDF, logistic regression": (linear_model(known), examples),
        VADER: (vader(), examples),
        DISTILBERT: (distilbert(arguments.peers, arguments.peers_python), examples[:DISTILBERT_TEXTS]),
    }
    # Taking turns, and each method's best round, keeps a busy neighbour from favouring any.
    rates = dict.fromkeys(methods, 0.0)
    for _ in range(ROUNDS):
        for name, (method, batch) in methods.items():
            started = time.process_time()
            method(batch)
            rates[name] = max(rates[name], len(batch) / (time.process_time() - started))

    accuracies = {
        name: accuracy(method, examples) for name, (method, _) in methods.items() if "a call" not in name
    }

    print(
        f"{len(examples):,} texts of {np.mean([len(e.text) for e in examples]):.0f} characters on average\n"
    )
    print("| Method | Texts per CPU second | Times DistilBERT | Times VADER | Accuracy |")
    print("|---|--:|--:|--:|--:|")
    for name, rate in rates.items():
        judged = f"{accuracies[name]:.1f}" if name in accuracies else ""
        ratios = f"{rate / rates[DISTILBERT]:.0f} | {rate / rates[VADER]:.2f}"
        print(f"| {name} | {rate:,.0f} | {ratios} | {judged} |")
    if arguments.plot:
        plot(rates, accuracies, arguments.plot)


if __name__ == "__main__":
    main()
