"""Trains, exports and scores each run of docs/recipes.md on one CPU thread, and prints the table.

    python -m benchmarks.recipes DATA_FOLDER WORK_FOLDER [RUN ...]

Finished runs are kept in WORK_FOLDER and not repeated. Speed is texts per CPU second through Scorer.
"""

import argparse
import contextlib
import io
import json
import time
from pathlib import Path
from typing import Any

import torch
from threadpoolctl import threadpool_limits

from benchmarks.recipe_sets import data_set
from moodwatch import Scorer
from moodwatch.cli import main as moodwatch
from moodwatch.ingest.files import FileOptions
from moodwatch.scoring.bundle import Bundle
from moodwatch.training.evaluation import MAJORITY, MODEL
from moodwatch.training.recipes.evaluation import read_evaluation_sets

MINILM = "--encoder sentence-transformers/all-MiniLM-L6-v2"
MULTILINGUAL = "--encoder sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
NUMBERS = "deep-multiclass-lstm --set epochs=10 --feature grade --feature tested --feature mean_score"
BINNED = f"{NUMBERS} --label-from percent_proficient --bins 50,75"
SMALL = "--hidden-size 64 --set embedding_size=64"
# Each run's set, and what follows `moodwatch train SET --recipe`.
RUNS = {
    "imdb": ("imdb", "imdb-lstm"),
    "tweets": ("balanced-tweeteval", "tfidf-positional-lstm"),
    "payments": ("play-payments", f"hierarchical-attention {MINILM} --epochs 3"),
    "payments-plain": ("play-payments", f"hierarchical-attention {MINILM} --epochs 3 --set smote=false"),
    "payments-random": ("play-payments-random", f"hierarchical-attention {MINILM} --epochs 3"),
    "students": ("uit-vsfc", f"stacked-attention {MULTILINGUAL}"),
    "sst": ("sst", "deep-multiclass-lstm --classes 5"),
    "stars": ("play-payments", "deep-multiclass-lstm --classes 5 --epochs 5"),
    "table-leak": ("school-results", f"{NUMBERS} --feature proficient --feature percent_proficient"),
    "table-counts": ("school-results", f"{BINNED} --feature proficient"),
    "table": ("school-results", BINNED),
    "table-plain": ("school-results", f"{BINNED} --set smote=false"),
    "best-imdb": ("imdb", f"pooled-lstm --classes 2 {SMALL} --epochs 3 --learning-rate 0.005"),
    "best-tweets": ("balanced-tweeteval", f"pooled-lstm --classes 2 {SMALL} {MINILM} --epochs 5"),
    "best-kaggle-tweets": ("balanced-kaggle-tweets", f"pooled-lstm --classes 2 {SMALL} {MINILM} --epochs 5"),
    "best-students": ("uit-vsfc", f"pooled-lstm {MULTILINGUAL} --set adversarial=2"),
}
TFIDF = "TF-IDF, logistic regression"
TIMED_SECONDS = 2
TIMED_CHUNK_TEXTS = 250


def command(*arguments: object) -> str:
    with contextlib.redirect_stdout(io.TextIOWrapper(output := io.BytesIO())) as text:
        moodwatch.main([str(argument) for argument in arguments], standalone_mode=False)
        text.flush()
        return output.getvalue().decode()


def texts_per_second(model: Path, folder: Path) -> float:
    """On distinct test rows, none scored twice."""
    bundle = Bundle.read(model)
    scorer = Scorer(bundle, "cpu", threads=1)
    [data] = read_evaluation_sets(bundle, [folder], FileOptions(), ["test"])
    rows = list({(row.text, repr(row.features)): row for row in data["test"]}.values())
    scored, started = 0, time.process_time()
    while scored < len(rows) and time.process_time() - started < TIMED_SECONDS:
        chunk = rows[scored : scored + TIMED_CHUNK_TEXTS]
        scored += len(scorer.score([row.text for row in chunk], features=[row.features for row in chunk]))
    return scored / (time.process_time() - started)


def result(name: str, data: Path, work: Path) -> dict[str, Any]:
    (set_name, flags), folder = RUNS[name], work / name
    if not (folder / "result.json").exists():
        rows, model = data_set(set_name, data, work), folder / "model"
        command("train", rows, "--out", folder, "--device", "cpu", "--recipe", *flags.split())
        command("export", folder, model)
        # Runs that share a set and its classes share its baselines.
        classes = len(Bundle.read(model).manifest.classes)
        baselines = work / f"baselines-{set_name}-{classes}.json"
        choice = "--no-baselines" if baselines.exists() else "--baselines"
        reports = json.loads(command("evaluate", model, rows, "--json", "--device", "cpu", choice))
        if not baselines.exists():
            baselines.write_text(json.dumps(reports))
        for report, first in zip(reports, json.loads(baselines.read_text()), strict=True):
            report["methods"] = first["methods"] | report["methods"]
        measured = {"reports": reports, "speed": texts_per_second(model, rows)}
        (folder / "result.json").write_text(json.dumps(measured))
    return json.loads((folder / "result.json").read_text())


def print_table(results: dict[str, dict[str, Any]]) -> None:
    print(
        "| Run | Rows | Accuracy | Macro recall | Weighted F1 | Majority | TF-IDF | TF-IDF's F1 | Texts/s |"
    )
    print("|---" * 9 + "|")
    for name, measured in results.items():
        for report in measured["reports"]:
            methods = report["methods"]
            ours, tfidf = methods[MODEL], methods.get(TFIDF)
            shares = [
                ours["macro_recall"]["value"],
                ours["weighted_f1"],
                methods[MAJORITY]["accuracy"]["value"],
            ]
            shares += [tfidf["accuracy"]["value"], tfidf["weighted_f1"]] if tfidf else [None, None]
            cells = [
                name + ", topics" * report["name"].endswith("-topics"),
                f"{report['rows']:,}",
                "{:.1f} ({:.1f}-{:.1f})".format(*(100 * each for each in ours["accuracy"].values())),
                *("" if share is None else f"{100 * share:.1f}" for share in shares),
                f"{measured['speed']:,.0f}",
            ]
            print("|", " | ".join(cells), "|")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("work", type=Path)
    parser.add_argument("runs", nargs="*", metavar="RUN", help=", ".join(RUNS))
    arguments = parser.parse_args()
    torch.set_num_threads(1)
    with threadpool_limits(1):
        print_table({name: result(name, arguments.data, arguments.work) for name in arguments.runs or RUNS})


if __name__ == "__main__":
    main()
