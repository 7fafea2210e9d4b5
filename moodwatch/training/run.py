"""One training run, from data sets to a trained model in a run folder."""

import hashlib
import logging
from collections.abc import Hashable, Iterable, Sequence
from pathlib import Path

import msgspec
import numpy as np
import torch

from moodwatch.errors import MoodwatchError
from moodwatch.scoring.bundle import POLARITIES, TOPICS, Bundle, Manifest
from moodwatch.scoring.tokens import TextEncoder, prepare
from moodwatch.training.corpus import Corpus, labelled_corpus
from moodwatch.training.datasets import DataSet, Example, Use, held_out_keys, text_key, with_dev_splits
from moodwatch.training.default_task import DefaultTask
from moodwatch.training.distillation import Teacher
from moodwatch.training.language import fit_language_weights
from moodwatch.training.loop import Trainer, torch_device
from moodwatch.training.network import BiLstm, ProjectedEmbedding
from moodwatch.training.recipe import Recipe
from moodwatch.training.rehearsal import pull_back, with_rehearsal
from moodwatch.training.run_folder import CHECKPOINT_FILE, claim, require_enough
from moodwatch.training.topics import with_topics
from moodwatch.training.trained import Trained
from moodwatch.training.vocabulary import fit_vocabulary

log = logging.getLogger(__name__)


def train(
    sets: list[DataSet],
    folder: Path,
    recipe: Recipe,
    *,
    start: Bundle | None = None,
    device: str = "auto",
    teacher_python: Path | None = None,
) -> Trained:
    """Train from scratch, or fine-tune `start`. The same call resumes an interrupted run."""
    device = torch_device(device)
    labelled = [data for data in with_dev_splits(sets) if data.use == "labels"]
    if not labelled:
        raise MoodwatchError("none of these sets is one to learn sentiment from; name a set's own folder")
    held_out = held_out_keys(sets)
    corpus, dev = labelled_corpus(labelled, "train", held_out), labelled_corpus(labelled, "dev", set())
    present = np.flatnonzero(corpus.class_targets.sum(axis=0))
    require_enough(len(corpus), len(dev), [POLARITIES[index] for index in present])
    claim(folder, _identity(recipe, corpus, start))
    log.info("training on %s distinct texts, with %s to choose an epoch", f"{len(corpus):,}", f"{len(dev):,}")

    torch.manual_seed(recipe.seed)
    if start:
        trained = Trained.from_bundle(start)
        corpus = with_rehearsal(corpus, trained, recipe.rehearsal_ratio, np.random.default_rng(recipe.seed))
    else:
        teacher = Teacher(recipe.teacher, folder / "teacher", teacher_python) if recipe.teacher else None
        trained, corpus = _untrained(sets, corpus, held_out, recipe, teacher)
    task = DefaultTask(trained.network, trained.encoder(), corpus, dev, recipe, device)
    history = Trainer(task, recipe).fit(folder / CHECKPOINT_FILE)
    if start:
        pull_back(trained, Trained.from_bundle(start), recipe.pull_back)
    if isinstance(trained.network.embedding, ProjectedEmbedding):
        trained.network.embedding = trained.network.embedding.merged()
    if len(learned_kinds := np.unique(corpus.kinds[corpus.class_targets.any(axis=1)])) == 1:
        trained.network.copy_head(int(learned_kinds[0]))

    record = {
        "recipe": recipe,
        "started_from": start and start.version,
        "data": {
            data.name: {"use": data.use, "rows": len(data["train"])} for data in sets if data.use != "check"
        },
        "epochs": history,
    }
    trained.manifest = msgspec.structs.replace(trained.manifest, training=msgspec.to_builtins(record))
    trained.write(folder)
    return trained


def _untrained(
    sets: Sequence[DataSet], corpus: Corpus, held_out: set[str], recipe: Recipe, teacher: Teacher | None
) -> tuple[Trained, Corpus]:
    def examples(use: Use) -> list[Example]:
        found = (example for data in sets if data.use == use for example in data["train"])
        return [example for example in found if text_key(example.text) not in held_out]

    log.info("fitting the vocabulary and the language check")
    foreign, topics = examples("foreign"), examples("topics")
    vocabulary = fit_vocabulary(
        prepare(corpus.texts, recipe.preparation),
        prepare([example.text for example in foreign], recipe.preparation),
        recipe.embeddings,
    )
    encoder = TextEncoder(vocabulary.tokenizer_json, recipe.preparation)
    own_groups = _grouped(zip(corpus.kinds.tolist(), corpus.texts, strict=True))
    foreign_groups = _grouped(((example.kind, example.lang), example.text) for example in foreign)
    language_weights = fit_language_weights(encoder, own_groups, foreign_groups)
    if teacher:
        more_texts = [example.text for example in examples("text")]
        corpus, vocabulary = teacher.distil(corpus, more_texts, vocabulary, recipe.teacher_share)
    if topics:
        corpus = with_topics(corpus, topics, encoder, vocabulary.vectors)

    manifest = Manifest(
        classes={polarity: polarity for polarity in POLARITIES},
        topics=TOPICS if topics else (),
        languages=("en",) if foreign else (),
        preparation=recipe.preparation,
    )
    network = BiLstm(recipe.shape, len(vocabulary.tokens), len(manifest.classes), len(manifest.topics))
    if vocabulary.vectors.size:
        network.embedding = ProjectedEmbedding(
            torch.from_numpy(vocabulary.vectors), recipe.shape.embedding_size
        )
    return Trained(manifest, network, vocabulary.tokenizer_json, language_weights), corpus


def _grouped(keyed_texts: Iterable[tuple[Hashable, str]]) -> list[list[str]]:
    groups: dict[Hashable, list[str]] = {}
    for key, text in keyed_texts:
        groups.setdefault(key, []).append(text)
    return list(groups.values())


def _identity(recipe: Recipe, corpus: Corpus, start: Bundle | None) -> str:
    identity = hashlib.sha256(repr((recipe, start and start.version, corpus.texts)).encode())
    identity.update(corpus.class_targets.tobytes() + corpus.kinds.tobytes())
    return identity.hexdigest()
