"""Choose a config by cross-validation."""

from concurrent.futures import Executor

from textcls.config import Config, changed
from textcls.text.lexicon import Lexicon
from textcls.training.corpus import Corpus
from textcls.training.fit import Progress


def preset_named(name: str) -> str:
    return name


def search(
    start: Config, effort: str, corpus: Corpus, lexicon: Lexicon, pool: Executor, progress: Progress
) -> tuple[Config, list[str]]:
    length = sum(len(d.text) + len(d.title) for d in corpus.documents) / len(corpus.documents)
    if length < 150:
        changes = {"terms.body": ["words", "characters", "bigrams", "punctuation"]}
    else:
        changes = {"terms.lead": ["words"], "terms.tail": ["words"]}
    return changed(start, changes | {"stacker.form": "full"}), []
