import json
import random

import pytest

from tests.corpora import sample_rows, write_rows

ROWS = sample_rows("train") + sample_rows("test")
CLASSES = sorted({row["label"] for row in ROWS})


@pytest.fixture
def check(textcls, tmp_path):
    def run(rows):
        outcome = textcls("check", write_rows(tmp_path / "data.jsonl", rows), "--json")
        assert outcome.status == 0, outcome.err
        return json.loads(outcome.out)

    return run


def relabelled(old, new, count):
    picked = [row["id"] for row in ROWS if row["label"] == old][:count]
    return [row | {"label": new} if row["id"] in picked else row for row in ROWS]


def test_a_sound_file_has_few_findings(check):
    found = check(ROWS)
    assert found.pop("rows") == len(ROWS)
    assert len(found.pop("mislabelled")) < 0.06 * len(ROWS)
    assert not any(found.values())


def test_flipped_labels_come_first_with_their_lines_and_true_labels(check):
    rng, rows = random.Random(0), [dict(row) for row in ROWS]
    flipped = rng.sample(range(len(rows)), 30)
    for at in flipped:
        rows[at]["label"] = rng.choice([c for c in CLASSES if c != ROWS[at]["label"]])
    listed = check([{"text": "没有标签"}, {"text": "", "label": CLASSES[0]}, *rows])["mislabelled"]
    assert all(rows[row["line"] - 3]["id"] == row["id"] for row in listed)
    assert [row["odds"] for row in listed] == sorted((row["odds"] for row in listed), reverse=True)
    right = [r for r in listed[:30] if r["likelier"] == ROWS[r["line"] - 3]["label"] != r["label"]]
    assert len(right) >= 24


def test_near_duplicates_that_contradict_each_other_come_first(check):
    other = next(name for name in CLASSES if name != ROWS[5]["label"])
    copies = [ROWS[0], ROWS[0], ROWS[5] | {"label": other, "text": ROWS[5]["text"] + "（完）"}]
    groups, end = check(ROWS + copies)["near_duplicates"], len(ROWS)
    assert [[row["line"] for row in g["rows"]] for g in groups] == [
        [6, end + 3],
        [1, end + 1, end + 2],
    ]
    assert [len(group["labels"]) for group in groups] == [2, 1]


@pytest.mark.parametrize(("typo", "count"), [("体肓", 1), ("体肓", 6), ("体 育", 30)])
def test_a_misspelled_class_is_named_once(check, typo, count):
    found = check(relabelled("体育", typo, count))
    assert found["typos"] == [{"label": typo, "rows": count, "likelier": "体育"}]
    assert not found["confusable"]
    assert all(typo not in (row["label"], row["likelier"]) for row in found["mislabelled"])


def test_a_small_class_with_a_similar_name_and_its_own_subject_is_no_typo(check):
    rows = relabelled("财经", "体检", 3)
    found = check([row for row in rows if row["label"] != "财经"])
    assert (found["typos"], found["too_small"]) == ([], {"体检": 3})
    assert "体检" not in [row["label"] for row in found["mislabelled"]]


def test_one_class_under_two_names_cannot_be_told_apart(check):
    found = check(relabelled("体育", "sport", 40))
    assert [pair["labels"] for pair in found["confusable"]] == [["sport", "体育"]]


def test_the_report_shows_text_as_text(textcls, tmp_path):
    rows = relabelled("体育", "财经", 3)
    rows = [row | {"title": "[red]\x1b[2J" + row["title"]} for row in rows]
    out = textcls("check", write_rows(tmp_path / "data.jsonl", rows), "--top", 2).out
    assert "the first 2" in out and "[red]" in out and "\x1b" not in out
    assert "Classes that look like typos: none" in out


def test_one_class_is_refused(textcls, tmp_path):
    rows = [row | {"label": "a"} for row in ROWS[:20]]
    outcome = textcls("check", write_rows(tmp_path / "data.jsonl", rows))
    assert outcome.status == 1 and "two classes" in outcome.err
