"""The bundled sample corpus, small models trained on it, and the public corpora if present."""

import functools
import gzip
import json
import os
import random
import warnings
from pathlib import Path

from textcls.documents import Document, to_truth

ROOT = Path(__file__).parents[1]
SAMPLE = ROOT / "workers" / "demo" / "sample_news.jsonl"
SHARED = Path(os.environ.get("CORPORA", ROOT.parent / "shared" / "data"))
SINGLE_LABEL = (
    *("thucnews_titles", "sogou_reduced", "fudan", "newsgroups20", "waimai"),
    *("fewclue_tnews", "fewclue_iflytek"),
)
MULTI_LABEL = "duee", "reuters90", "goemotions"


def as_documents(rows):
    return [
        Document(
            row.get("text", ""),
            row.get("title", ""),
            id=row.get("id"),
            label=to_truth(row["label"]),
        )
        for row in rows
    ]


def write_rows(path, rows):
    path.write_text("".join(json.dumps(r, ensure_ascii=False) + "\n" for r in rows), "utf-8")
    return path


def sample_rows(split):
    """Return the "train" (three quarters) or "test" rows: dicts of id, title, text and label."""
    lines = SAMPLE.read_bytes().splitlines()
    rows = [json.loads(line) | {"id": f"s{number}"} for number, line in enumerate(lines)]
    random.Random(0).shuffle(rows)
    return {"train": rows[len(rows) // 4 :], "test": rows[: len(rows) // 4]}[split]


def tagged_rows(split):
    """The sample's rows with lists of labels: every third is joined to the one after it."""
    rows = [row | {"label": [row["label"]]} for row in sample_rows(split)]
    for row, other in zip(rows[::3], rows[1::3], strict=False):
        row |= {
            "text": row["text"] + other["text"],
            "label": sorted({*row["label"], *other["label"]}),
        }
    return rows


def in_tree(rows):
    """Put the classes under two parents, as "A/体育"."""
    classes = sorted({row["label"] for row in sample_rows("train")})
    paths = {name: f"{'AB'[number % 2]}/{name}" for number, name in enumerate(classes)}
    return [
        row | {"label": paths[label] if isinstance(label, str) else [paths[c] for c in label]}
        for row in rows
        for label in [row["label"]]
    ]


def shared_rows(corpus, split):
    """Return a public corpus's "train" or "test" rows, or None if it isn't on this machine."""
    path = SHARED / corpus / f"{split}.jsonl.gz"
    if not path.exists():
        return None
    return [json.loads(line) for line in gzip.decompress(path.read_bytes()).splitlines()]


def train_fast(rows, **options):
    from textcls.training import train

    return train(as_documents(rows), preset="fast", **options)


@functools.cache
def sample_model(name):
    """Train "full"; "weak", on a fifth of the rows; "fewer", less a class; "many", with 120;
    "tagged", with several labels; or "tree" and "tagged tree", with a hierarchy."""
    if name in ("tagged", "tree", "tagged tree"):
        rows = (tagged_rows if "tagged" in name else sample_rows)("train")
        return train_fast(in_tree(rows), hierarchy="/") if "tree" in name else train_fast(rows)
    rows = sample_rows("train")
    if name == "many":
        rows.sort(key=lambda row: row["label"])
        with warnings.catch_warnings(action="ignore"):  # of classes that are learned badly
            return train_fast([r | {"label": f"{r['label']}-{n % 20}"} for n, r in enumerate(rows)])
    dropped = min(row["label"] for row in rows)
    fewer = [row for row in rows if row["label"] != dropped]
    return train_fast({"full": rows, "weak": rows[: len(rows) // 5], "fewer": fewer}[name])
