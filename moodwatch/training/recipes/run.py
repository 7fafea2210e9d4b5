"""Trains a recipe: rows, tables, pretraining, the loop, and SMOTE."""

import hashlib
import logging
from collections.abc import Sequence
from pathlib import Path

import msgspec
import numpy as np
import torch
from msgspec.structs import replace

from moodwatch.errors import MoodwatchError
from moodwatch.ingest.files import FileOptions
from moodwatch.scoring.bundle import RECIPE_FORMAT, WORDS_FILE, Manifest, Preparation, RecipeInputs
from moodwatch.scoring.recipes.reading import Reader, never_empty
from moodwatch.scoring.recipes.words import WordReader
from moodwatch.training.datasets import SPLITS, DataSet, Example, training_examples, with_dev_splits
from moodwatch.training.loop import Epoch, Trainer, torch_device
from moodwatch.training.recipes.catalogue import configure
from moodwatch.training.recipes.classifier import Classifier, Material, Pretrained
from moodwatch.training.recipes.frozen import cached_vectors, encoder_files
from moodwatch.training.recipes.labels import CLASSES, LabelReader, polarity
from moodwatch.training.recipes.resampling import as_rows, with_synthetic_rows
from moodwatch.training.recipes.settings import Settings, Sizes
from moodwatch.training.recipes.tables import fit_tables
from moodwatch.training.recipes.tasks import NO_TARGET, Labelled, LabelTask
from moodwatch.training.recipes.trained import TrainedRecipe, build_network
from moodwatch.training.run_folder import CHECKPOINT_FILE, claim, require_enough

_MAX_TOPICS = 100

log = logging.getLogger(__name__)


def read_training_sets(paths: Sequence[Path], options: FileOptions, settings: Settings) -> list[DataSet]:
    reader = LabelReader(settings)
    sets = reader.read(paths, options, SPLITS)
    reader.refuse_leak([example for data in sets for example in data["train"]])
    return sets


def train_recipe(
    sets: list[DataSet], folder: Path, settings: Settings, device: str = "auto", python: Path | None = None
) -> TrainedRecipe:
    """The same call resumes an interrupted run. `python` is an interpreter that has `transformers`."""
    device = torch_device(device)
    train = training_examples(with_dev_splits(sets))
    learned = sorted({example.label for example in train if example.label is not None})
    dev = [e for data in sets if data.use == "labels" for e in data["dev"] if e.label in learned]
    require_enough(len(train), len(dev), [CLASSES[settings.classes][label] for label in learned])
    if settings.text and not any(example.text.strip() for example in train):
        log.info("the rows have no text, so it learns from the numbers alone")
        settings = configure(settings.name, msgspec.structs.asdict(settings) | {"text": False})
    manifest = _manifest(settings, train, learned)
    assert manifest.recipe
    claim(folder, hashlib.sha256(msgspec.json.encode((settings.name, settings, train))).hexdigest())
    log.info("training on %s rows, with %s to choose an epoch", f"{len(train):,}", f"{len(dev):,}")

    tables, train_words = fit_tables([example.text for example in train], settings)
    if settings.text and not tables.vocabulary:
        raise MoodwatchError("after preparation, no word is in two of the texts; check the text column")
    word_reader = WordReader(manifest.preparation, tables)
    dev_words = [word_reader.read(example.text)[0] for example in dev]
    # The language model predicts ids, even for a network that takes none.
    inputs = manifest.recipe.inputs
    reader = Reader(replace(manifest.recipe, inputs=("tokens", *inputs) if inputs else ()), tables)
    encoder = settings.frozen_encoder()
    files = encoder_files(encoder, python) if encoder else {}
    topics = {topic: index for index, topic in enumerate(manifest.recipe.topics)}

    def labelled(examples: list[Example], words: list[list[str]]) -> Labelled:
        reading = reader.read(words, [example.features for example in examples])
        if encoder:
            encoding_device = "cpu" if device == "cpu" else "auto"
            reading.by_word["vectors"] = cached_vectors(files, never_empty(words), folder, encoding_device)
        targets = [(learned.index(e.label or 0), topics.get(e.topic or "", NO_TARGET)) for e in examples]
        return Labelled(reading, np.array(targets)[:, : 2 if topics else 1])

    train_rows, dev_rows = labelled(train, train_words), labelled(dev, dev_words)
    encoder_size = train_rows.reading.by_word["vectors"].shape[1] if encoder else 0
    sizes = Sizes(len(tables.vocabulary) + 1, encoder_size, len(settings.features))
    torch.manual_seed(settings.seed)
    network = build_network(settings, manifest, sizes)
    if not (folder / CHECKPOINT_FILE).exists():
        material = Material(
            train_words, reader.ids, train_rows.reading, dev_rows.reading, folder, device, settings.seed
        )
        for part in network.modules():
            if isinstance(part, Pretrained):
                part.pretrain(material)
    history = _fit(network, train_rows, dev_rows, settings, folder, device)

    data = {data.name: {"rows": len(data["train"])} for data in sets if data.use == "labels"}
    record = {"settings": settings, "sizes": sizes, "data": data, "epochs": history}
    files[WORDS_FILE] = msgspec.json.encode(tables)
    trained = TrainedRecipe(
        replace(manifest, training=msgspec.to_builtins(record)), network.cpu().eval(), files
    )
    trained.write(folder)
    return trained


def _fit(
    network: Classifier, train: Labelled, dev: Labelled, settings: Settings, folder: Path, device: str
) -> list[Epoch]:
    """Numbers can be resampled as they are. A text first has to become a vector, so the network is trained
    as usual, and then its dense layers again on the resampled vectors."""
    resamples_inputs = settings.smote and not settings.text
    if resamples_inputs:
        train = with_synthetic_rows(train, settings.seed)
    log.info("training the network")
    task = LabelTask(network, train, dev, settings, device, balanced=resamples_inputs)
    history = Trainer(task, settings).fit(folder / CHECKPOINT_FILE)
    if settings.smote and settings.text:
        log.info("training the dense layers again, with SMOTE")
        train, dev = (
            as_rows("vector", task.outputs(network.vector, rows.reading).numpy(), rows.targets)
            for rows in (train, dev)
        )
        task = LabelTask(
            network.heads, with_synthetic_rows(train, settings.seed), dev, settings, device, balanced=True
        )
        Trainer(task, settings).fit(folder / "smote.pt")
    return history


def _manifest(settings: Settings, train: list[Example], learned: list[int]) -> Manifest:
    topics = sorted({example.topic for example in train if example.topic})
    if len(topics) > _MAX_TOPICS:
        raise MoodwatchError(
            f"the column topic has {len(topics):,} values, and the limit is {_MAX_TOPICS}; "
            "--set topics=false ignores it"
        )
    features = {name: _mean_and_deviation(train, name) for name in settings.features}
    names = [CLASSES[settings.classes][label] for label in learned]
    return Manifest(
        format=RECIPE_FORMAT,
        classes={name: polarity(name) for name in names},
        preparation=Preparation(settings.steps, settings.max_tokens),
        recipe=RecipeInputs(
            settings.name, settings.inputs(), features, tuple(topics) if len(topics) > 1 else ()
        ),
    )


def _mean_and_deviation(train: list[Example], feature: str) -> tuple[float, float]:
    values = np.array([e.features[feature] for e in train if e.features and feature in e.features])
    if not len(values):
        raise MoodwatchError(f"no training row has a number for the feature {feature!r}; check its name")
    with np.errstate(over="ignore", invalid="ignore"):
        mean, deviation = float(values.mean()), float(values.std())
    if not np.isfinite(mean + deviation):
        raise MoodwatchError(f"the numbers of the feature {feature!r} are too large to scale")
    return mean, deviation or 1.0
