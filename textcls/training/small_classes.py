"""Keep a class with few examples from being given away to the large ones."""

from concurrent.futures import Executor

import numpy as np

from textcls.config import Bayes, Config, changed
from textcls.features.labels import are_several
from textcls.kernels.arrays import I64
from textcls.learners.examples import Examples
from textcls.text.lexicon import Lexicon
from textcls.training.corpus import Corpus, count_terms
from textcls.training.folds import OutOfFold, Validation, validate_stacker
from textcls.training.self_training import class_shares
from textcls.training.space import fit_space

_SMALL = 0.1  # of the mean size of a class
_SLIVER = 0.0025  # the accuracy that may be paid for small classes' recall
_STEP = 3


def weights_for_the_stream(config: Config, corpus: Corpus, lexicon: Lexicon) -> dict[str, int]:
    """Weigh each small class up to its share of the unlabelled text, or at most to a mean class."""
    if not len(small := _small(corpus)):
        return {}
    config = changed(config, {"models": [Bayes(unlabelled=True)], "selection.method": "none"})
    rows = np.arange(len(corpus.labels))
    space = fit_space(config, corpus, count_terms(corpus, config, lexicon), rows)
    everything = space.weigh(space.training)
    labelled = Examples(everything.take(rows), corpus.labels, len(corpus.names))
    shares = class_shares(labelled, everything)
    weights = np.minimum(shares * len(rows), corpus.sizes.mean()) // corpus.sizes
    return {corpus.names[label]: int(weights[label]) for label in small if weights[label] > 1}


def with_small_classes_kept(
    config: Config, corpus: Corpus, scored: OutOfFold, pool: Executor
) -> tuple[Config, Validation]:
    """Raise the weights of small classes for as long as that costs only a sliver of accuracy."""
    best = validate_stacker(config.stacker, scored, pool)
    given = config.stacker.class_weights
    small = [label for label in _small(corpus) if corpus.names[label] not in given]
    others, ceiling = ~np.isin(best.labels, small), corpus.sizes.mean()
    least, size = best.accuracy - _SLIVER, float(min(corpus.sizes[small], default=ceiling))
    while (size := size * _STEP) <= ceiling:
        weights = {corpus.names[c]: int(size // corpus.sizes[c]) for c in small}
        raised = {name: weight for name, weight in weights.items() if weight > 1}
        tried = changed(config, {"stacker.class_weights": given | raised})
        validation = validate_stacker(tried.stacker, scored, pool)
        if validation.accuracy < least:
            break
        if validation.right[~others].sum() > best.right[~others].sum():
            config, best = tried, validation
    return config, best


def _small(corpus: Corpus) -> I64:
    """With several labels, each has a threshold of its own, and none is given away to another."""
    is_small = corpus.sizes < _SMALL * corpus.sizes.mean()
    return np.flatnonzero(is_small & (not are_several(corpus.labels)))
