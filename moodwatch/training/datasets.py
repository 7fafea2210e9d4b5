"""Reads labelled text: a file, a set's folder with train, dev and test files, or a folder of such sets."""

import logging
import tomllib
import zlib
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from functools import partial
from pathlib import Path
from typing import Any, Literal

import msgspec

from moodwatch.dead_letter import DeadLetter
from moodwatch.errors import MoodwatchError
from moodwatch.ingest.files import FileOptions, Row, read_rows
from moodwatch.mention import KINDS, Kind, star_sentiment
from moodwatch.scoring.bundle import POLARITIES, TOPICS
from moodwatch.scoring.cleaning import clean

Use = Literal["labels", "topics", "text", "foreign", "check", "skip"]
SPLITS = ("train", "dev", "test")
HELD_OUT = "held-out-apps"

_LABELS = {spelling: index for index, name in enumerate(POLARITIES) for spelling in (name, name[:3])}
_TOPIC_SYNONYMS = {"problem_discovery": "bug_report"}
_DEV_ONE_IN = 10
_MAX_REPORTED_ROWS = 10

log = logging.getLogger(__name__)


class Example(msgspec.Struct, gc=False):
    """`label` indexes POLARITIES, or a recipe's classes; `topics` has a flag for each of TOPICS."""

    text: str
    kind: Kind = "review"
    label: int | None = None
    topics: tuple[bool, ...] | None = None
    subject: str = "default"
    lang: str | None = None
    time: datetime | None = None
    # For recipes alone.
    topic: str | None = None
    features: dict[str, float] | None = None


# Gives a row's example, why the row is bad, or None to leave it out.
RowReader = Callable[[Row, Use], Example | str | None]


@dataclass
class DataSet:
    name: str
    use: Use = "labels"
    splits: dict[str, list[Example]] = field(default_factory=dict)
    bad_rows: int = 0

    def __getitem__(self, split: str) -> list[Example]:
        return self.splits.get(split, [])


class _Plan(msgspec.Struct, forbid_unknown_fields=True):
    kind: Kind | None = None
    use: Use = "labels"
    held_out: list[str] = []


def read_sets(
    paths: Sequence[Path],
    options: FileOptions,
    splits: Sequence[str] = SPLITS,
    reader: RowReader | None = None,
) -> list[DataSet]:
    """A lone file's rows all go to the first of `splits`."""
    read_set = partial(_read_set, options, reader or _example)
    plans = msgspec.convert(
        tomllib.loads(Path(__file__).with_name("public_sets.toml").read_text()), dict[str, _Plan]
    )
    sets = []
    for path in paths:
        if not path.is_dir():
            sets.append(read_set(path.name, {splits[0]: path}, _Plan()))
        elif files := _split_files(path, splits):
            # A set that is named outright is learned from, whatever its part among the public sets.
            name = path.resolve().name
            sets.append(read_set(name, files, _Plan(plans.get(name, _Plan()).kind)))
        elif found := list(_read_sub_folders(path, plans, read_set, splits)):
            sets += found
        else:
            raise MoodwatchError(
                f"{path} holds no data: expected a file such as {splits[0]}.csv in it or in its sub-folders"
            )
    return sets


def with_dev_splits(sets: list[DataSet]) -> list[DataSet]:
    """Give each set that lacks a dev split a tenth of its texts, with no text on both sides."""
    for data in sets:
        if data.use == "labels" and not data["dev"]:
            splits: dict[str, list[Example]] = {"train": [], "dev": []}
            for example in data["train"]:
                is_dev = zlib.crc32(example_key(example).encode()) % _DEV_ONE_IN == 0
                splits["dev" if is_dev else "train"].append(example)
            data.splits |= splits
    return sets


def text_key(text: str) -> str:
    """Equal for texts that the model cannot tell apart."""
    return " ".join(clean(text).split())


def example_key(example: Example) -> str:
    """As `text_key`, with the numbers that a recipe also reads."""
    return text_key(example.text) + (repr(example.features) if example.features else "")


def held_out_keys(sets: Sequence[DataSet]) -> set[str]:
    return {example_key(e) for data in sets for split in ("dev", "test") for e in data[split]}


def training_examples(sets: Sequence[DataSet]) -> list[Example]:
    """The labelled training rows, apart from those that are also in a dev or test split."""
    held_out = held_out_keys(sets)
    found = (example for data in sets if data.use == "labels" for example in data["train"])
    return [example for example in found if example_key(example) not in held_out]


def kind_numbers(examples: Sequence[Example]) -> list[int]:
    return [KINDS.index(example.kind) for example in examples]


def _split_files(folder: Path, splits: Sequence[str]) -> dict[str, Path]:
    files: dict[str, Path] = {}
    for split in splits:
        found = sorted(folder.glob(f"{split}.*"))
        if len(found) > 1:
            raise MoodwatchError(f"{folder} has both {found[0].name} and {found[1].name}; keep one")
        files |= {split: found[0]} if found else {}
    return files


def _read_sub_folders(
    folder: Path, plans: dict[str, _Plan], read_set: Callable[..., DataSet], splits: Sequence[str]
) -> Iterator[DataSet]:
    held_out = DataSet(HELD_OUT, "check")
    for path in sorted(folder.iterdir()):
        plan = plans.get(path.name, _Plan())
        if plan.use == "skip" or not (files := _split_files(path, splits)):
            continue
        data = read_set(path.name, files, plan)
        for split, examples in data.splits.items() if plan.held_out else ():
            if split != "train":
                held_out.splits.setdefault(split, []).extend(
                    e for e in examples if e.subject in plan.held_out
                )
            data.splits[split] = [example for example in examples if example.subject not in plan.held_out]
        yield data
    if held_out.splits:
        yield held_out


def _read_set(
    options: FileOptions, reader: RowReader, name: str, files: dict[str, Path], plan: _Plan
) -> DataSet:
    data = DataSet(name, plan.use)
    options = msgspec.structs.replace(options, kind=options.kind or plan.kind)
    for split, path in files.items():
        examples = data.splits[split] = []
        problem = "it is empty"
        for number, row in enumerate(read_rows(path, options), 1):
            result = f"{row.origin}: {row.reason}" if isinstance(row, DeadLetter) else reader(row, plan.use)
            if not isinstance(result, str):
                if result and (result.text.strip() or result.features):
                    examples.append(result)
                continue
            problem = result if isinstance(row, DeadLetter) else f"{path}, row {number}: {result}"
            data.bad_rows += 1
            if data.bad_rows <= _MAX_REPORTED_ROWS:
                log.warning("%s", problem)
        if not examples:
            raise MoodwatchError(f"{path} has no usable rows: {problem}")
    return data


def _example(row: Row, use: Use) -> Example | str:
    """The example, or why the row is none. A label outranks a rating."""
    mention = row.mention
    example = Example(
        mention.text, mention.kind, subject=mention.subject, lang=mention.lang, time=mention.revised_at
    )
    if use == "topics":
        names = {_TOPIC_SYNONYMS.get(name, name) for name in str(row.columns.get("topic", "")).split("|")}
        example.topics = tuple(topic in names for topic in TOPICS)
    elif (label := label_cell(row.columns)) is not None:
        if (index := _LABELS.get(label.lower())) is None:
            return f"its label is {label[:40]!r}; use negative, neutral or positive"
        example.label = index
    elif mention.rating is not None:
        if not 1 <= mention.rating <= 5:
            return f"its rating is {mention.rating}; it must be from 1 to 5 stars"
        example.label = POLARITIES.index(star_sentiment(mention.rating))
    elif use in ("labels", "check"):
        return "it has neither a label (negative, neutral or positive) nor a rating (1 to 5)"
    return example


def label_cell(columns: dict[str, Any]) -> str | None:
    return cell(columns, "label") or cell(columns, "sentiment")


def cell(columns: dict[str, Any], name: str) -> str | None:
    """The named column's text, in whatever case its name is spelt, or None if it is blank."""
    if name not in columns:
        columns, name = {each.strip().lower(): value for each, value in columns.items()}, name.lower()
    return None if columns.get(name) is None else str(columns[name]).strip() or None
