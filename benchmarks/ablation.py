"""What each part of the method does to accuracy and speed.

    python -m benchmarks.ablation [CORPUS...]

Each row changes one thing in the config of the `fast` preset. Accuracy is cross-validated on
the training set, so the table can guide choices without spending the test set.
"""

import sys
import tempfile
import time
from pathlib import Path

from benchmarks.harness import table
from tests.corpora import as_documents, shared_rows
from textcls.config import changed
from textcls.training import train

DOCUMENTS = {"thucnews_titles": 20_000, "sogou_reduced": 4_000}
KINDS = "rocchio", "bayes", "svm", "neighbours", "network", "tree"
# Model-written, and short: a real newsroom's lists would be far longer.
WORD_LISTS = {
    "words": "创业板\n股指期货\n二手房\n网络游戏\n智能手机\n平板电脑\n四六级\n欧冠\n微博",
    "synonyms": "央行,中国人民银行\n奥运会,奥运\n北大,北京大学",
    "classes": "球类,足球,篮球,排球,网球,乒乓球\n证券,股票,基金,期货,债券\n考试,高考,考研",
}


def variants(start, folder):
    for weighting in ("tf", "idf", "tfidf", "tfc", "tfiwf"):
        normalise = weighting != "tfidf"  # normalised, it is TFC
        yield f"Weighting `{weighting}`", {"weighting": weighting, "normalise": normalise}
    yield "Words alone", {"terms.body": ["words"], "terms.lead": [], "terms.tail": []}
    factors = {
        "2. Part of speech: content words": {"part_of_speech": "content"},
        "2. Part of speech: nouns and verbs": {"part_of_speech": "nouns_verbs"},
        "3. Title and subheadings": {"title": 3, "heading": 2},
        "4. Position": {"first_paragraph": 2, "last_paragraph": 1.5, "first_sentence": 1.5},
        "5. Sentence type": {"question": 0.5, "exclamation": 0.5, "summary": 2},
        "7. Entropy": {"entropy": True},
        "8. Word length": {"word_length": 0.5},
        "10. Class discrimination": {"discrimination": 0.5},
        "11. Diameter": {"diameter": 1},
        "12. First location": {"first_location": 1},
        "13. Deviation": {"deviation": 1},
    }
    rows = {name: {"factors": values} for name, values in factors.items()}
    for number, (key, content) in zip((6, 9, 6), WORD_LISTS.items(), strict=True):
        Path(folder, key).write_text(content, "utf-8")
        rows[f"{number}. User's {key}"] = {f"dictionaries.{key}": [f"{folder}/{key}"]}
    yield from sorted(rows.items(), key=lambda row: int(row[0].split(".")[0]))
    for method in ("frequency", "chi_square", "information_gain", "mutual_information"):
        yield f"Selection by `{method}`", {"selection": {"method": method, "keep": 20_000}}
    given = {model.kind: model for model in start.models}
    models = [given.get(kind, {"kind": kind}) for kind in KINDS]
    for kind, model in zip(KINDS, models, strict=True):
        yield f"`{kind}` alone", {"models": [model], "stacker.form": "best_base"}
    yield "All six base models", {"models": models}
    yield "Stacker: `logistic`, `pooled`", {"stacker.form": "pooled"}
    yield "Stacker without document features", {"stacker.document_features": False}
    for kind in ("svm", "adaboost"):
        yield f"Stacker: `{kind}`", {"stacker.kind": kind}


def seconds(model, texts):
    started = time.thread_time()
    model.classify(texts)
    return time.thread_time() - started


def column(corpus):
    documents = as_documents(shared_rows(corpus, "train")[: DOCUMENTS.get(corpus, 4_000)])
    texts = [row["text"] for row in shared_rows(corpus, "test")[: len(documents) // 4]]
    start = changed(train(documents, preset="fast").config, {"folds": 3})
    baseline = train(documents, config=start)
    cells = {"The `fast` preset": [f"{baseline.profile.accuracy * 100:.1f}", "1.0×"]}
    with tempfile.TemporaryDirectory() as folder:
        for name, changes in variants(start, folder):
            model = train(documents, config=changed(start, changes))
            runs = [(seconds(model, texts), seconds(baseline, texts)) for _ in range(5)]
            ours, base = map(min, zip(*runs, strict=True))
            gain = (model.profile.accuracy - baseline.profile.accuracy) * 100
            cells[name] = [f"{gain:+.1f}".replace("-0.0", "+0.0"), f"{ours / base:.1f}×"]
    return cells


def main():
    corpora = sys.argv[1:] or [*DOCUMENTS]
    columns = [column(corpus) for corpus in corpora]
    header = ["Change", *(cell for corpus in corpora for cell in (f"{corpus}, points", "Time"))]
    table(header, [[name, *(cell for c in columns for cell in c[name])] for name in columns[0]])


if __name__ == "__main__":
    main()
