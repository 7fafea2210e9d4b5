"""CPU time a row and peak memory of the file reader, for each format.

    python benchmarks/files.py [--rows 1000000] [--formats jsonl,csv]

The rows are generated: all different, dated, rated and without ids, which is the reader's hardest case.
Each file is written and read in a process of its own.
"""

import argparse
import csv
import gzip
import json
import resource
import sys
import tempfile
import time
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from datetime import UTC, datetime, timedelta
from pathlib import Path

from moodwatch.ingest.files import read_mentions
from moodwatch.mention import Mention

FORMATS = ["jsonl", "jsonl.gz", "json", "csv", "parquet", "xlsx"]
START = datetime(2024, 1, 1, tzinfo=UTC)


def generate(count: int) -> Iterator[dict[str, object]]:
    for number in range(count):
        yield {
            "text": f"Since the update, it forgets my list every time I close it. Fix ticket {number}!",
            "subject": "Plantr",
            "created_at": (START + timedelta(seconds=number)).strftime("%Y-%m-%d %H:%M:%S"),
            "rating": number % 5 + 1,
            "version": f"4.{number // 50_000}",
        }


def write(path: Path, count: int) -> None:
    rows, header = generate(count), list(next(generate(1)))
    if path.suffix == ".parquet":
        import pyarrow.parquet

        pyarrow.parquet.write_table(pyarrow.Table.from_pylist(list(rows)), path)
    elif path.suffix == ".xlsx":
        import xlsxwriter

        # Like Excel, and unlike openpyxl, it keeps the texts in one table for the whole workbook.
        with xlsxwriter.Workbook(path) as workbook:
            sheet = workbook.add_worksheet()
            sheet.write_row(0, 0, header)
            for number, row in enumerate(rows, 1):
                sheet.write_row(number, 0, row.values())
    else:
        with (gzip.open if path.suffix == ".gz" else open)(path, "wt", newline="") as file:
            if path.suffix == ".csv":
                csv.writer(file).writerow(header)
                csv.DictWriter(file, header).writerows(rows)
            elif path.suffix == ".json":
                file.write(json.dumps(list(rows)))
            else:
                file.writelines(json.dumps(row) + "\n" for row in rows)


def measure(path: Path) -> tuple[int, float, float]:
    start = time.process_time()
    count = sum(isinstance(row, Mention) for row in read_mentions(path))
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return count, time.process_time() - start, peak / (1e6 if sys.platform == "darwin" else 1e6 / 1024)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--rows", type=int, default=1_000_000)
    parser.add_argument("--formats", default=",".join(FORMATS))
    arguments = parser.parse_args()
    print("| Format | Rows | CPU µs a row | Peak memory, MB |\n|---|---|---|---|")
    with tempfile.TemporaryDirectory() as folder, ProcessPoolExecutor(1, max_tasks_per_child=1) as processes:
        for format in arguments.formats.split(","):
            path = Path(folder) / f"rows.{format}"
            processes.submit(write, path, arguments.rows).result()
            count, seconds, peak_megabytes = processes.submit(measure, path).result()
            assert count == arguments.rows
            print(
                f"| {format} | {count:,} | {seconds / count * 1e6:.1f} | {peak_megabytes:.0f} |", flush=True
            )
            path.unlink()


if __name__ == "__main__":
    main()
