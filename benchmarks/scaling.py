"""Time and memory at the usual size of a document or corpus, and at ten times that.

    python -m benchmarks.scaling [--only documents|corpora] [--preset default] [--rows 82254]

Growth counts as linear up to 15 times for 10 times the input, since larger data also falls out of
the processor's caches. It needs Linux and the public corpora.
"""

import argparse
import random
import tempfile
import tracemalloc
from collections import defaultdict
from pathlib import Path

import textcls
from benchmarks.harness import Cost, default_model_file, run_command, seconds_of, table, verdict
from tests.corpora import SHARED, shared_rows, write_rows

LINEAR = 15
ARTICLE = 1400  # characters


def row(name, usual, large):
    growth = [after / before for before, after in zip(usual, large, strict=True)]
    return (
        name,
        f"{usual.seconds:.3g} → {large.seconds:.3g}",
        f"{growth[0]:.1f}x",
        f"{usual.megabytes:,.2f} → {large.megabytes:,.2f}",
        f"{growth[1]:.1f}x",
        verdict("linear", max(growth) <= LINEAR),
    )


def cost_of(classifier, document):
    seconds = min(seconds_of(classifier.predict, [document]) for _ in range(20))
    tracemalloc.start()
    classifier.predict([document])
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return Cost(seconds, peak / 2**20)


def documents():
    classifier = textcls.load(default_model_file("sogou_reduced"))
    chinese, english = (
        "\n".join(row["text"] for row in shared_rows(corpus, "test")[:500])
        for corpus in ("sogou_reduced", "newsgroups20")
    )
    runs = {"的": "的", "a": "a", "a combining accent": "\u0301", "a line break": "\n"}
    for name, text, size in (
        ("An article", chinese, ARTICLE),
        ("A long paper", chinese, 20_000),
        ("English", english, 20_000),
        *((f"{name}, repeated", character * 200_000, 20_000) for name, character in runs.items()),
    ):
        costs = (cost_of(classifier, text[: size * times]) for times in (1, 10))
        yield row(f"{name}: {size:,} characters", *costs)
    page = (SHARED / "html_pages" / "sina.html").read_text("utf-8")
    yield row("A news page", *(cost_of(classifier, {"html": page * times}) for times in (1, 10)))


def multiplied(rows, times):
    """Splice texts of one class, since mere copies would add no terms and be merged."""
    rng, texts = random.Random(0), defaultdict(list)
    for each in rows:
        texts[each["label"]].append(each["text"])
    yield from rows
    for each in rows * (times - 1):
        first, second = each["text"], rng.choice(texts[each["label"]])
        text = first[: rng.randint(0, len(first))] + second[len(second) // 2 :]
        yield {"text": text, "label": each["label"]}


def corpora(folder, options):
    rows = shared_rows("thucnews_titles", "train")
    rows = random.Random(0).sample(rows, options.rows or len(rows))
    files = [write_rows(folder / f"{times}.jsonl", multiplied(rows, times)) for times in (1, 10)]
    model = files[0].with_suffix(".model")
    for command, arguments in {
        "train": lambda file: (file, "-o", file.with_suffix(".model"), "--preset", options.preset),
        "evaluate": lambda file: (model, file),
        "predict": lambda file: (model, file),
    }.items():
        costs = (run_command(command, *arguments(file)) for file in files)
        yield row(f"`{command}`: {len(rows):,} headlines", *costs)


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--only", choices=["documents", "corpora"])
    parser.add_argument("--preset", default="default")
    parser.add_argument("--rows", type=int, help="of the usual corpus; by default all")
    options = parser.parse_args()
    header = ["Seconds", "Growth", "Peak MB", "Growth", "Target"]
    if options.only != "corpora":
        table(["One document, then ten times as long", *header], documents())
    if options.only != "documents":
        with tempfile.TemporaryDirectory() as folder:
            table(["A corpus, then ten times as large", *header], corpora(Path(folder), options))


if __name__ == "__main__":
    main()
