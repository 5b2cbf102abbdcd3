"""Verdicts, traffic and rollouts of multi-label models and hierarchies, from made-up messages."""

import random

import numpy as np
import pytest
from sklearn.metrics import accuracy_score, f1_score, precision_recall_fscore_support
from sklearn.preprocessing import MultiLabelBinarizer

from tests.workers.monitor.joining import Joining, encoded, label
from textcls.errors import InputError
from workers.messages.feedback import decode_feedback, decode_labels, task_labels
from workers.monitor.classes import Classes
from workers.monitor.comparison import RISK, Comparison
from workers.monitor.quality import UNKNOWN
from workers.monitor.traffic import measure_traffic
from workers.store.windows import Agreement

NAMES = ["a", "b", "c", "d"]
PATHS = ["sport/tennis", "sport/golf", "art/film", "art", "sport"]
TAGS, TREE = Classes(NAMES, multi_label=True), Classes(PATHS, separator="/")


def tagged(id_, names, model="m1", **more):
    scores = [{"label": name, "confidence": 0.9} for name in names]
    return label(id_, names[0] if names else None, model, labels=scores, **more)


def opinion(names, **more):
    return {"model": "m2", "label": names[0] if names else None, "labels": names, **more}


@pytest.fixture
def joining(redis_server):
    with redis_server.client() as client:
        yield lambda m1, m2=None, **more: Joining(client, models={"m1": m1, "m2": m2 or m1}, **more)


def some(rng):
    return rng.sample(NAMES, rng.choice([0, 1, 1, 2, 3]))


def counts(quality):
    """Return each class's support, the times it was given, and the times rightly."""
    return {
        name: (s.support, s.predicted, round(s.f1 * (s.support + s.predicted) / 2))
        for name, s in quality.summary.classes.items()
    }


def test_figures_equal_scikit_learns_through_repeats_and_corrections_in_any_order(joining):
    join, rng = joining(TAGS), random.Random(0)
    truths = [some(rng) for _ in range(400)]
    given = [truth if rng.random() < 0.5 else some(rng) for truth in truths]
    steps = []
    for n, (truth, names) in enumerate(zip(truths, given, strict=True)):
        steps += [(None, tagged(n, names, truth=some(rng)))] * 2
        steps += [(1, {"id": n, "label": some(rng)}), (2, {"id": n, "labels": truth})]
    rng.shuffle(steps)
    for start in range(0, len(steps), 100):
        part = steps[start : start + 100]
        join.labels(*(message for at, message in part if at is None))
        for when in (2, 1):
            join.feedback(*(message for at, message in part if at == when), timestamp=when)

    true, said = map(MultiLabelBinarizer(classes=NAMES).fit_transform, (truths, given))
    quality = join.quality()
    summary = quality.summary
    assert (quality.documents, join.unmatched(), summary.coverage) == (400, 0, 1)
    assert summary.accuracy == pytest.approx(accuracy_score(true, said))
    for average in ("micro", "macro"):
        ours = getattr(summary, average)
        expected = precision_recall_fscore_support(true, said, average=average)[:3]
        assert (ours.precision, ours.recall, ours.f1) == pytest.approx(expected)
    by_class = precision_recall_fscore_support(true, said, average=None)
    for name, *expected in zip(NAMES, *by_class, strict=True):
        ours = summary.classes[name]
        found = [ours.precision, ours.recall, ours.f1, quality.verdicts[name]]
        assert found == pytest.approx(expected)
    join.now += 400
    assert join.cells("5m") == {}


def test_no_tag_is_an_answer_and_abstaining_is_not(joining):
    join = joining(TAGS)
    join.labels(
        tagged(1, [], truth=[], confidence=0.1),
        tagged(2, [], truth=[], reason="unfamiliar"),
        tagged(3, [], truth="a", reason="empty"),
        tagged(4, ["b", "a"], truth=["a", "x", "y"]),
    )
    quality, traffic = join.quality(), measure_traffic(join.cells())["m1"]
    assert (quality.summary.accuracy, quality.summary.coverage) == (0.25, 0.5)
    assert counts(quality) == {"a": (2, 1, 1), "b": (0, 1, 0), UNKNOWN: (1, 0, 0)}
    assert (traffic.documents, traffic.abstention, traffic.untagged) == (4, 0.5, 1)
    assert (traffic.labels, traffic.estimated_accuracy) == ({"a": 1, "b": 1}, 0.5)


def test_a_sampled_join_weighs_verdicts_on_sets(joining):
    join = joining(TAGS, capacity=1_000)
    for start in range(0, 8_000, 500):
        join.labels(*(tagged(n, ["a", "b"], truth=["a", "c"]) for n in range(start, start + 500)))
    quality = join.quality()
    assert quality.documents < 4_000 and quality.summary.micro.f1 == 0.5
    assert quality.summary.classes["c"].support == pytest.approx(8_000, rel=0.1)


def test_a_single_label_model_refuses_several_labels_and_keeps_its_verdict(joining):
    join = joining(Classes(NAMES))
    join.feedback({"id": "early", "label": ["a", "b"]})
    join.labels(label("x", "a", truth="a"), label("y", "a", truth=["a", "b"]), label("early", "a"))
    refused = {"id": "x", "label": ["b", "c"]}, {"id": "x", "label": []}
    assert join.feedback(*refused) == {"invalid": 2}
    assert join.confusion() == {("a", "a"): 1}
    assert join.feedback({"id": "y", "label": ["b"]}) == {"matched": 1}


def test_an_echo_counts_only_if_it_is_the_whole_answer(joining):
    join = joining(TAGS)
    echoes = [["b", "a"], [], "a", None, ["x"]]
    outcomes = join.feedback(
        *({"id": n, "label": ["a"], "model": "m1", "predicted": p} for n, p in enumerate(echoes))
    )
    assert outcomes == {"matched": 2, "waiting": 3}
    join.labels(tagged(0, ["a", "b"]))
    assert counts(join.quality()) == {"a": (2, 1, 1), "b": (0, 1, 0)}


@pytest.mark.parametrize(
    ("fields", "truth"),
    [
        ({"label": ["b", 1, "b"]}, ("1", "b")),
        ({"labels": []}, ()),
        ({"label": "b", "labels": ["a", "b"]}, ("a", "b")),
        ({"label": "b", "labels": []}, "b"),
        ({"label": "b", "labels": ["urgent"]}, "b"),
        ({"label": "b", "labels": [{"label": "a", "confidence": 0.9}]}, "b"),
    ],
)
def test_spellings_of_feedback(fields, truth):
    assert decode_feedback(*encoded([{"id": 1} | fields]), 0)[1].truth == truth


@pytest.mark.parametrize("labels", [[""], [["a"]], [{}], ["a", "b" * 501], [*range(201)]])
def test_unusable_lists_are_refused(labels):
    with pytest.raises(InputError):
        decode_feedback(*encoded([{"id": 1, "label": labels}]), 0)


def test_a_tasks_answer_keeps_its_labels_reason_and_rule():
    answer = tagged(None, ["b", "a"], rule="word", reason="why")
    (record,) = task_labels(decode_labels(encoded([label(1, "a", tasks={"t": answer})])), "t")
    assert [score.label for score in record.labels] == ["b", "a"]
    assert (record.rule, record.reason) == ("word", "why")


def test_a_hierarchy_is_judged_node_by_node(joining):
    join = joining(TREE)
    join.labels(label(1, "sport", truth="sport/tennis"))
    assert (join.quality().summary.micro.precision, join.quality().summary.micro.recall) == (1, 0.5)
    join.labels(
        label(2, "art/film", truth="art"),
        label(3, "sport", truth="sport"),
        label(4, "sport/golf", truth="sport/curling"),
        label(5, None, truth="art/film"),
    )
    quality = join.quality()
    assert counts(quality) == {
        "sport": (3, 3, 3),
        "sport/tennis": (1, 0, 0),
        "sport/golf": (0, 1, 0),
        "art": (2, 1, 1),
        "art/film": (1, 1, 0),
        UNKNOWN: (1, 0, 0),
    }
    assert (quality.documents, quality.summary.accuracy, quality.summary.coverage) == (5, 0.2, 0.8)
    assert quality.confusion["sport/tennis", "sport"] == 1


def test_naming_a_parent_beside_its_child_changes_nothing(joining):
    join = joining(Classes(PATHS, True, "/"))
    join.labels(
        tagged(1, ["sport", "sport/golf", "art"], truth=["sport/golf", "art"]),
        tagged(2, ["sport/golf"], truth=["sport", "sport/golf"]),
    )
    assert join.quality().summary.accuracy == 1


def test_ruled_labels_are_counted_and_judged_but_estimate_nothing(joining):
    join = joining(Classes(NAMES))
    ruled = {"model": "m2", "label": "b", "confidence": 0.1, "rule": "word"}
    join.labels(
        label(1, "a", confidence=0.8, other=ruled),
        label(2, "b", confidence=0.01, rule="word", truth="b"),
        label(3, None, confidence=0.99, rule="word"),
        label(4, "a", confidence=0.6, other={"model": "m2", "label": "a", "confidence": 0.5}),
    )
    ours, theirs = map(measure_traffic(join.cells()).get, ("m1", "m2"))
    assert (ours.ruled, ours.labels) == (2, {"a": 2, "b": 1})
    assert ours.estimated_accuracy == pytest.approx(0.7)
    assert (theirs.ruled, theirs.estimated_accuracy) == (1, 0.5)
    assert join.confusion() == {("b", "b"): 1}
    assert Agreement("r1", False) not in join.cells()


def test_pairs_are_graded_by_each_documents_f1(joining):
    join, rng = joining(TAGS), random.Random(1)
    truths = [some(rng) for _ in range(300)]
    active = [truth if rng.random() < 0.7 else some(rng) for truth in truths]
    candidate = [names[:1] for names in active]
    join.labels(
        *(tagged(n, active[n], review="audit", other=opinion(candidate[n])) for n in range(300))
    )
    join.feedback(*({"id": n, "label": some(rng)} for n in range(300)))
    join.feedback(*({"id": n, "label": truth} for n, truth in enumerate(truths)))
    evidence = Comparison.of(join.windows.pairs("r1"), "m2").evidence()
    true, *said = map(MultiLabelBinarizer(classes=NAMES).fit_transform, (truths, active, candidate))
    expected = [f1_score(true, each, average="samples", zero_division=1) for each in said]
    assert [evidence.active_accuracy, evidence.candidate_accuracy] == pytest.approx(
        expected, abs=1e-4
    )
    assert (evidence.pairs, evidence.measure, evidence.finding) == (300, "F1", "worse")
    assert evidence.low < evidence.difference < evidence.high < 0


@pytest.mark.parametrize(
    ("models", "ours", "theirs", "truth", "grades"),
    [
        ((Classes(NAMES), TAGS), "a", opinion(["a", "b"]), ["a", "b"], (0.6667, 1)),
        ((Classes(NAMES), TAGS), "a", opinion([], reason="unfamiliar"), [], (0, 0)),
        (
            (Classes(PATHS), TREE),
            "sport/golf",
            {"model": "m2", "label": "sport"},
            PATHS[0],
            (0.5, 0.6667),
        ),
    ],
)
def test_models_of_different_kinds_are_graded_alike(joining, models, ours, theirs, truth, grades):
    join = joining(*models)
    join.labels(label(1, ours, review="audit", other=theirs))
    join.feedback({"id": 1, "label": truth})
    assert Comparison.of(join.windows.pairs("r1"), "m2").grades == {grades: 1}


def test_an_equal_model_is_seldom_found_worse_on_grades():
    grades = [(1.0, 1.0), (1.0, 0.5), (0.5, 0.0), (0.0, 1.0)]
    rng, found = np.random.default_rng(0), 0
    for _ in range(200):
        looks = rng.multinomial(50, [0.7, 0.1, 0.1, 0.1], size=40).cumsum(axis=0).tolist()
        found += any(
            Comparison(dict(zip(grades, n, strict=True))).finding == "worse" for n in looks
        )
    assert found <= 200 * RISK


def test_sets_disagree_only_if_they_share_no_label(joining):
    join = joining(TAGS, Classes([*NAMES, "new"], multi_label=True))
    agree = [(["a", "b"], opinion(["b"])), ([], opinion([]))]
    differ = [(["a", "b"], opinion(["c"])), (["a"], opinion([])), ([], opinion(["d"]))]
    skipped = [(["a"], opinion(["new"])), (["a"], opinion([], reason="unfamiliar"))]
    pairs = agree + differ + skipped
    join.labels(*(tagged(n, ours, other=theirs) for n, (ours, theirs) in enumerate(pairs)))
    cells = join.cells()
    assert (cells[Agreement("r1", True)], cells[Agreement("r1", False)]) == (2, 3)
