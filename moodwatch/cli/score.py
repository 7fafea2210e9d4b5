"""`moodwatch score`: a file in, one JSON line per row out."""

import os
import sys
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING

import click

from moodwatch.cli import options
from moodwatch.cli.devices import with_device_for
from moodwatch.cli.file_options import file_options
from moodwatch.errors import MoodwatchError

if TYPE_CHECKING:
    from moodwatch.dead_letter import DeadLetter
    from moodwatch.ingest.files import FileOptions
    from moodwatch.mention import Mention
    from moodwatch.scoring.scorer import Scorer

# Enough for each of the scorer's threads, or a GPU, to have a full share.
_BATCH_ROWS = 16_384
_BATCH_CHARACTERS = 4_000_000


@click.command()
@click.argument("file")
@click.option("--explain", is_flag=True, help="Add the words that weighed most; much slower.")
@file_options
@options.model
@options.device
@options.config
def score(
    file: str,
    explain: bool,
    file_options: "FileOptions",
    model: str | None,
    device: str | None,
    config: Path | None,
) -> None:
    """Print each row of FILE with its sentiment, as JSON Lines.

    FILE is CSV, TSV, JSON, JSON Lines, xlsx, Parquet or plain lines, compressed or not; - is standard input.
    A bad row is reported on standard error, the rest go on, and the exit status is 1.
    """
    from moodwatch.scoring.scorer import Scorer
    from moodwatch.settings import load_settings

    settings = with_device_for(file, load_settings(config, model=model, device=device))
    scorer = Scorer(settings.model, settings.device)
    printer = _Printer(scorer, explain)
    file_options = file_options.for_features(scorer.feature_names)
    try:
        bad_rows = _print_file(file, file_options, printer)
    except BrokenPipeError:
        # `head` has all it wants. Python flushes once more on exit, which must not fail too.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return
    if bad_rows:
        raise MoodwatchError(
            f"{bad_rows:,} {'row' if bad_rows == 1 else 'rows'} could not be read; see above"
        )


def _print_file(file: str, file_options: "FileOptions", printer: "_Printer") -> int:
    from moodwatch.ingest.files import read_mentions
    from moodwatch.mention import Mention

    bad_rows = 0

    def take(rows: Iterable["Mention | DeadLetter"]) -> None:
        nonlocal bad_rows
        try:
            for row in rows:
                if isinstance(row, Mention):
                    printer.add(row)
                else:
                    bad_rows += 1
                    print(f"{row.origin}: {row.reason}", file=sys.stderr)
        except MoodwatchError:
            printer.flush()
            raise
        printer.flush()

    # On a terminal, the results themselves show progress, and a bar would garble them.
    take(read_mentions(file, file_options, progress=not sys.stdout.isatty(), on_wait=take))
    return bad_rows


class _Printer:
    """Scores and prints mentions a batch at a time."""

    def __init__(self, scorer: "Scorer", explain: bool) -> None:
        self._scorer = scorer
        self._explain = explain
        self._batch: list[Mention] = []
        self._characters = 0

    def add(self, mention: "Mention") -> None:
        self._batch.append(mention)
        self._characters += len(mention.text)
        if self._explain or len(self._batch) >= _BATCH_ROWS or self._characters >= _BATCH_CHARACTERS:
            self.flush()

    def flush(self) -> None:
        import msgspec

        batch, self._batch, self._characters = self._batch, [], 0
        if not batch:
            return
        scores = self._scorer.score(
            [mention.text for mention in batch],
            [mention.kind for mention in batch],
            [mention.features for mention in batch] if self._scorer.feature_names else None,
        )
        lines = []
        for mention, result in zip(batch, scores, strict=True):
            mention.from_file = False
            # These three are printed even at their defaults, so that every line has them.
            line = msgspec.to_builtins(mention)
            line["subject"], line["source"], line["kind"] = mention.subject, mention.source, mention.kind
            line |= msgspec.structs.asdict(result)
            if result.label is None:
                del line["label"]
            if result.topic is None:
                del line["topic"]
            if self._explain:
                line["words"] = self._scorer.explain(mention.text, mention.kind, features=mention.features)
            lines.append(line)
        sys.stdout.buffer.write(msgspec.json.Encoder().encode_lines(lines))
        sys.stdout.buffer.flush()
