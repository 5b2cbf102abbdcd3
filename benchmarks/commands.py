"""`textcls predict` beside the library, start-up times, and the cost of HTML.

    python -m benchmarks.commands [--rounds 3] [--scale 1]

Figures are medians of interleaved runs on one core. The command's time is the whole process's,
start-up included. It needs Linux and the public corpora.
"""

import argparse
import csv
import os
import tempfile
from pathlib import Path
from statistics import median

import msgspec
import pyarrow
import pyarrow.parquet

import textcls
from benchmarks.harness import (
    default_model_file,
    run_command,
    seconds_of,
    table,
    use_one_core,
    verdict,
)
from tests.corpora import SHARED, shared_rows
from textcls.inputs.messages import DocumentDecoder

# The corpus, how often its test set is repeated, and the target share of the library's rate.
FILES = {"headlines": ("thucnews_titles", 1000, 0.7), "articles": ("sogou_reduced", 130, 0.7)}


def write_files(folder, rows, repeats):
    rows = [{"id": row["id"], "text": row["text"]} for row in rows]
    lines = msgspec.json.Encoder().encode_lines(rows)
    with (folder / "a.jsonl").open("wb") as file:
        file.writelines([lines] * repeats)
    with (folder / "a.csv").open("w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows([rows[0], *[[*row.values()] for row in rows] * repeats])
    part = pyarrow.Table.from_pylist(rows)
    with pyarrow.parquet.ParquetWriter(folder / "a.parquet", part.schema) as writer:
        for _ in range(repeats):
            writer.write_table(part)
    os.sync()  # or gigabytes would be written back during the timed runs
    names = {"JSON Lines": "a.jsonl", "CSV": "a.csv", "Parquet": "a.parquet"}
    return {kind: folder / name for kind, name in names.items()}


def large_files(folder, models, options):
    for kind, (corpus, repeats, target) in FILES.items():
        rows, repeats = shared_rows(corpus, "test"), max(1, round(repeats * options.scale))
        files, count = write_files(folder, rows, repeats), len(rows) * repeats
        classifier, texts = textcls.load(models[kind]), [row["text"] for row in rows]
        classifier.predict(texts)
        library, runs = [], {name: [] for name in files}
        for _ in range(options.rounds):
            for name, path in files.items():
                # As many documents as the command has: short runs would miss a busy host's spells.
                library.append(sum(seconds_of(classifier.predict, texts) for _ in range(repeats)))
                runs[name].append(run_command("predict", models[kind], path))
        for name, costs in runs.items():
            each, alone = median(cost.seconds for cost in costs) / count, median(library) / count
            share = alone / each
            yield (
                f"{count:,} {kind}, {name}",
                f"{alone * 1e6:.2f}",
                f"{each * 1e6:.2f}",
                f"{max(cost.megabytes for cost in costs):.0f}",
                f"{share:.0%}",
                verdict(f"{target:.0%}", share >= target),
            )


def start_up(folder, model, rounds):
    (folder / "one.txt").write_text("央行宣布降准\n", "utf-8")
    for name, arguments, target in (
        ("`textcls --help`", ["--help"], 0.3),
        ("`textcls predict --help`", ["predict", "--help"], 0.3),
        ("A first prediction", ["predict", model, folder / "one.txt"], 2),
    ):
        seconds = median(run_command(*arguments).seconds for _ in range(2 * rounds + 1))
        yield name, f"{seconds:.2f}", verdict(f"{target} s", seconds < target)


def pages(model, rounds):
    classifier, decode = textcls.load(model), DocumentDecoder().decode
    paths = sorted((SHARED / "html_pages").glob("*.html"))
    values = [msgspec.json.encode({"html": path.read_text("utf-8")}) for path in paths]
    documents = [*map(decode, values)]
    size = sum(map(len, values))
    for step, function in (
        (f"Message to article ({size / len(values) / 1e3:.0f} kB)", lambda: [*map(decode, values)]),
        ("Article to label", lambda: classifier.predict(documents)),
    ):
        seconds = median(seconds_of(function) for _ in range(10 * rounds))
        yield step, f"{seconds / len(values) * 1e3:.2f}"


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--scale", type=float, default=1, help="multiplies the files' sizes")
    options = parser.parse_args()
    models = {kind: default_model_file(corpus) for kind, (corpus, *_) in FILES.items()}
    use_one_core()
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        header = ["File", "Library µs", "`predict` µs", "Peak MB", "Share of the rate", "Target"]
        table(header, large_files(folder, models, options))
        table(
            ["Start-up", "Seconds", "Target"], start_up(folder, models["headlines"], options.rounds)
        )
    table(["Saved news pages", "ms a page"], pages(models["articles"], options.rounds))


if __name__ == "__main__":
    main()
