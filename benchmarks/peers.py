"""What a team would use in place of textcls, each at its best."""

import tempfile
from functools import partial
from pathlib import Path

from benchmarks.harness import MODELS, seconds_of

ENGLISH = "newsgroups20", "reuters90", "goemotions"


def fasttext_line(text):
    """One character a word, so that word bigrams are character bigrams."""
    return " ".join(text.replace("\n", ""))


def fasttext_splitter(corpus):
    """fastText splits English at spaces by itself."""
    return (lambda text: text.replace("\n", " ")) if corpus in ENGLISH else fasttext_line


def whole_text(row):
    return f"{row['title']} {row['text']}" if row.get("title") else row["text"]


def _prefix(label):
    return "".join(f"__label__{each} " for each in (label if isinstance(label, list) else [label]))


def train_fasttext(lines, labels, **options):
    import fasttext

    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "train.txt")
        rows = zip(labels, lines, strict=True)
        path.write_text("".join(f"{_prefix(label)}{line}\n" for label, line in rows), "utf-8")
        # On one thread, fastText can stop with a NaN.
        settings = {"dim": 32, "wordNgrams": 2, "lr": 0.5, "thread": 12, "verbose": 0} | options
        return fasttext.train_supervised(str(path), **settings)


def fasttext_file(corpus):
    """Train fastText on character bigrams, once, with enough epochs to converge."""
    from tests.corpora import shared_rows

    path = MODELS / f"{corpus}.fasttext"
    if not path.exists():
        MODELS.mkdir(parents=True, exist_ok=True)
        rows = shared_rows(corpus, "train")
        lines = [fasttext_splitter(corpus)(whole_text(row)) for row in rows]
        epochs = 5 if len(rows) > 50_000 else 25
        labels = [row["label"] for row in rows]
        loss = "ova" if isinstance(labels[0], list) else "softmax"
        train_fasttext(lines, labels, epoch=epochs, loss=loss).save_model(str(path))
    return path


def fastest_build(path, lines, **options):
    """Load a model with the build of fastText that is faster on these lines."""
    import fasttext
    import fasttext_new

    def seconds(model):
        return min(seconds_of(partial(model.predict, **options), lines) for _ in range(3))

    return min((build.load_model(str(path)) for build in (fasttext, fasttext_new)), key=seconds)


def fastest_fasttext(path, line, texts, **options):
    """Return a function from texts to their labels."""
    model = fastest_build(path, [*map(line, texts)], **options)
    return lambda texts: model.predict([line(text) for text in texts], **options)[0]


def jieba_words(text):
    import jieba

    return jieba.lcut(text, HMM=False)


def scikit_learn(estimator, tokenizer=jieba_words):
    """Words, sublinear TF-IDF, and an estimator."""
    from sklearn.feature_extraction.text import TfidfVectorizer
    from sklearn.pipeline import make_pipeline

    words = TfidfVectorizer(sublinear_tf=True, tokenizer=tokenizer, token_pattern=None)
    return make_pipeline(words, estimator)
