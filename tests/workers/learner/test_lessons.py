import pytest

from tests.corpora import as_documents, sample_rows
from workers.learner.lessons import FirstFile, Lessons, Row, class_sizes, training_rows
from workers.learner.schedule import verdicts_lacking
from workers.messages.examples import Example
from workers.store.learning import Attempt, ExampleCounts, HeldLabel


def sort_out(labels, rulings=frozendict(), multi_label=False):
    examples = [
        Example("main", str(n), label, n, text=f"text {n}") for n, label in enumerate(labels)
    ]
    return Lessons.of(examples, {"sport", "finance"}, rulings, multi_label=multi_label)


def labels_of(lessons):
    return [row.document.label for row in lessons.verdicts]


def test_a_label_that_no_model_knows_is_held_until_it_is_ruled_on():
    given = ["sport", "sprot", "sprot", "游戏", "spam"]
    lessons = sort_out(given)
    assert labels_of(lessons) == ["sport"]
    assert lessons.held[:2] == [HeldLabel("sprot", 2, "sport"), HeldLabel("游戏", 1)]

    lessons = sort_out(given, {"sprot": "sport", "游戏": "游戏", "spam": None})
    assert labels_of(lessons) == ["sport", "sport", "sport", "游戏"]
    assert (lessons.held, lessons.counts) == ([], ExampleCounts(usable=4, unusable=1))


def test_a_mapping_follows_a_later_merger():
    lessons = sort_out(["sprot", "sport"], {"sprot": "sport", "sport": "finance"})
    assert (labels_of(lessons), lessons.classes) == (["finance"] * 2, {"finance"})


@pytest.mark.parametrize(
    ("multi_label", "usable"), [(True, [("finance", "sport"), (), "sport"]), (False, ["sport"])]
)
def test_only_a_multi_label_model_learns_from_several_labels_or_none(multi_label, usable):
    lessons = sort_out([("finance", "sport"), (), "sport", ("sport", "x")], {}, multi_label)
    assert (labels_of(lessons), lessons.counts.held) == (usable, 1)


def test_copies_of_a_text_are_one_verdict_and_the_latest_stands():
    examples = [
        Example("main", "b", "finance", 2, text="one  text"),
        Example("main", "a", "sport", 1, text="one text"),
        Example("main", "lost", "sport", 1),
    ]
    lessons = Lessons.of(examples, {"sport", "finance"}, {}, multi_label=False)
    assert (labels_of(lessons), lessons.counts) == (["finance"], ExampleCounts(usable=2, gone=1))


def test_training_leaves_out_held_out_rows_and_at_most_half_of_the_new_verdicts():
    first = FirstFile(as_documents(sample_rows("train")))
    sizes = class_sizes(first.rows)
    assert class_sizes(first.held_out) == {label: size // 5 for label, size in sizes.items()}

    verdicts = [Row(n, first.rows[0].document, audit=n < 80) for n in range(100)]
    for unseen, kept_back in [(verdicts, 50), (verdicts[70:], 10), ([], 0)]:
        rows = training_rows(first, verdicts, unseen, {})
        assert len(rows) == len(first.training) + 100 - kept_back
        assert not {row.fingerprint for row in rows} & {row.fingerprint for row in first.held_out}


def test_training_waits_for_a_quarter_more_verdicts_or_a_new_class_or_a_day():
    verdicts, last = [Row(n, None, n) for n in range(1, 411)], Attempt(1, 400, 400, {"new": 5})
    assert verdicts_lacking(last, verdicts, {"new": 9}, 2) == 110
    assert verdicts_lacking(last, verdicts, {"new": 10}, 2) == 0
    assert verdicts_lacking(last, verdicts, {}, 100_000) == 0
    assert verdicts_lacking(last, verdicts[:400], {}, 100_000) == 120
