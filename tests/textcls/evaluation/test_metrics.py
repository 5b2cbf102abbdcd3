import math
import random

import pytest
from sklearn.metrics import accuracy_score, precision_recall_fscore_support

from textcls.evaluation.metrics import count_pairs, summarize


def figures(scores):
    return pytest.approx([scores.precision, scores.recall, scores.f1], nan_ok=True)


@pytest.mark.parametrize("seed", range(20))
def test_equals_scikit_learn(seed):
    """With few rows, some classes are never given and some never true."""
    rng = random.Random(seed)
    truths = rng.choices("abcde", k=rng.choice([3, 10, 300]))
    mistakes = [*"bcdef", *[None] * (seed % 2)]
    given = [truth if rng.random() < 0.6 else rng.choice(mistakes) for truth in truths]
    summary = summarize(count_pairs(truths, given))

    labels = sorted({*truths, *given} - {None})
    given = [label or "abstained" for label in given]

    def expected(**options):
        return list(precision_recall_fscore_support(truths, given, labels=labels, **options))

    assert summary.accuracy == pytest.approx(accuracy_score(truths, given))
    assert expected(average="micro", zero_division=math.nan)[:3] == figures(summary.micro)
    assert expected(average="macro", zero_division=0)[:3] == figures(summary.macro)
    assert list(summary.classes) == labels
    rows = zip(*expected(zero_division=math.nan), strict=True)
    for scores, (*row, support) in zip(summary.classes.values(), rows, strict=True):
        assert row == figures(scores) and support == scores.support


def test_an_abstention_is_a_miss_that_leaves_precision_alone():
    summary = summarize({("a", "a"): 3, ("a", None): 1})
    assert (summary.micro.precision, summary.micro.recall, summary.coverage) == (1, 0.75, 0.75)
    assert summary.classes["a"].abstained == 1


def test_no_data_is_not_zero():
    empty = summarize({}, labels=["a"])
    assert all(map(math.isnan, (empty.accuracy, empty.micro.f1, empty.macro.recall)))
    summary = summarize({("a", "a"): 2.5}, labels=["b", "a"])
    assert math.isnan(summary.classes["b"].recall)
    assert summary.macro.f1 == 1
