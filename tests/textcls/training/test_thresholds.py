import numpy as np
import pytest
from scipy.special import softmax

from textcls.config import Config, with_policy
from textcls.errors import ConfigError
from textcls.model.hierarchy import Hierarchy, with_inner_nodes
from textcls.model.policy import NEVER
from textcls.training.thresholds import Aims, choose_policy, unmet_targets

CLASSES = "x/a", "x/b", "y/c", "y/d"


def draw(seed, multi_label, rows=20_000):
    """Calibrated probabilities, where siblings are alike, and truths drawn from them."""
    chance = np.random.default_rng(seed)
    logits = chance.normal(0, 1.5, (rows, 4)) + chance.normal(0, 3, (rows, 2)).repeat(2, axis=1)
    if multi_label:
        probabilities = 1 / (1 + np.exp(2 - logits))
        return probabilities.astype(np.float32), chance.random((rows, 4)) < probabilities
    labels = (logits + chance.gumbel(size=logits.shape)).argmax(axis=1)
    return softmax(logits, axis=1).astype(np.float32), np.eye(4, dtype=bool)[labels]


def tried(multi_label, precision=None, recall=None, separator=None, one_true=False):
    """Set a policy on one sample. Return its warnings, and what it gives on another."""
    labels = with_inner_nodes(CLASSES, separator)
    tree = Hierarchy.of(labels, separator, exclusive=not multi_label)
    aims = Aims.of(with_policy(Config(), precision, recall), labels, 4)
    (probabilities, members), (new, new_members) = (
        draw(seed, multi_label and not one_true) for seed in (0, 1)
    )
    truths = tree.with_ancestors(members)
    policy = choose_policy(probabilities, truths, tree, aims)
    unmet = list(unmet_targets(policy, probabilities, truths, aims, labels))
    return unmet, policy.flags(new), tree.with_ancestors(new_members)


def test_precision_is_taken_a_standard_error_low():
    confidence = np.linspace(0.99, 0.6, 200, dtype=np.float32)
    probabilities = np.column_stack([confidence, 1 - confidence])
    truths = np.eye(2, dtype=bool)[(np.arange(200) >= 100).astype(int)]
    aims = Aims.of(Config(min_precision=0.9), "ab", 2)
    policy = choose_policy(probabilities, truths, Hierarchy.of("ab", None, exclusive=True), aims)
    # The 100 surest are right and the rest wrong: 100 of 107 is over 0.9 by a standard error.
    assert policy.thresholds.tolist() == [confidence[106], NEVER]


@pytest.mark.parametrize("multi_label", [False, True])
def test_targets_hold_on_new_documents_and_cost_no_more_than_they_must(multi_label):
    unmet, given, truths = tried(multi_label, precision=0.9, recall={"x/a": 0.99})
    right = (given & truths).sum(axis=0)
    assert [line.partition(" (")[0] for line in unmet] == [
        "The precision target can't be met for x/a"
    ]
    assert right[0] / truths[:, 0].sum() == pytest.approx(0.99, abs=0.005)
    assert right[1:] / given[:, 1:].sum(axis=0) == pytest.approx([0.9] * 3, abs=0.025)


def test_targets_that_conflict_are_named():
    assert tried(False, recall=0.97)[0][0].startswith("The recall target can't be met for ")
    [unmet], given, truths = tried(True, precision={"x/a": 0.95}, recall={"x/a": 0.95})
    assert "recall target can't be met for x/a (" in unmet
    assert truths[given[:, 0], 0].mean() > 0.94
    with pytest.raises(ConfigError, match='names "z"'):
        tried(False, precision={"z": 0.9})


@pytest.mark.parametrize("multi_label", [False, True])
def test_a_parent_answers_where_its_children_are_unsure(multi_label):
    flat = tried(multi_label, precision=0.85, one_true=True)[1]
    _, given, truths = tried(multi_label, precision=0.85, separator="/", one_true=True)
    assert np.array_equal(given[:, :4], flat) and not (given[:, 4] & given[:, 0]).any()
    assert given.any(axis=1).mean() > flat.any(axis=1).mean() + 0.01
    assert truths[:, 4:][given[:, 4:]].mean() > 0.83
