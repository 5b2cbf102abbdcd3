import json
from pathlib import Path

import pyarrow.parquet as pq
import pytest

from tests.corpora import in_tree, sample_rows, tagged_rows, write_rows
from textcls import load
from textcls.model.file import read_model

RELEASED = Path(__file__).parents[1] / "model" / "stored" / "format-1-linear.bin"


def served(textcls, model, data):
    return json.loads(textcls("evaluate", model, data, "--json").out)["with_abstention"]


def test_it_sets_a_target_and_says_what_that_costs(textcls, weak_model_file, test_file):
    status, out, _ = textcls("adjust", weak_model_file, "-o", "new", "--min-precision", "80%")
    new = read_model("new")
    assert status == 0 and "99 held-out documents" in out and new.version in out
    assert f"100.0% to {new.profile.coverage:.1%}" in out
    before, after = (served(textcls, model, test_file) for model in (weak_model_file, "new"))
    assert after["micro"]["precision"] > before["micro"]["precision"]
    # Python does the same, and a target of 0 undoes it.
    assert load(weak_model_file).set_params(min_precision=0.8).model_.version == new.version
    textcls("adjust", "new", "-o", "old", "--min-precision", 0)
    assert served(textcls, "old", test_file) == before


def test_a_target_that_cannot_be_met_is_named(textcls, weak_model_file):
    status, _, err = textcls("adjust", weak_model_file, "-o", "a", "--min-recall", "体育=0.999")
    assert status == 0 and "recall target can't be met for 体育" in err
    assert "too few examples" in err


def test_rules_and_the_rest_of_the_policy_stay_apart(textcls, model_file, test_file):
    Path("rules.csv").write_text("keyword,label\n比赛,财经\n", "utf-8")
    out = textcls("adjust", model_file, "-o", "a", "--rules", "rules.csv", "--data", test_file).out
    fired = sum("比赛" in row["title"] + row["text"] for row in sample_rows("test"))
    assert f"The rules decide {fired} of the 165 documents" in out and fired
    textcls("adjust", "a", "-o", "b", "--max-unfamiliar", 0)
    assert textcls("predict", "b", test_file).out.count('"rule":"比赛"') == fired
    assert read_model("b").familiarity is None
    textcls("adjust", "b", "-o", "c", "--no-rules")
    assert read_model("c").rules is None


def test_a_released_model_takes_rules_but_needs_data_for_a_target(textcls, tmp_path):
    Path("rules.csv").write_text("keyword,label\n比赛,财经\n", "utf-8")
    assert textcls("adjust", RELEASED, "-o", "a", "--rules", "rules.csv").status == 0
    status, _, err = textcls("adjust", RELEASED, "-o", "b", "--min-precision", 0.9)
    assert status == 1 and "--data" in err and not Path("b").exists()
    with pytest.warns(UserWarning, match="next fit"):
        load(RELEASED).set_params(min_precision=0.9)
    data = write_rows(tmp_path / "all.jsonl", sample_rows("train") + sample_rows("test"))
    assert (
        textcls("adjust", RELEASED, "-o", "b", "--min-precision", 0.9, "--data", data).status == 0
    )
    assert read_model("b").thresholds.max() > 0


def test_training_rows_do_not_pass_for_held_out_ones(textcls, weak_model_file, tmp_path):
    seen = write_rows(tmp_path / "seen.jsonl", sample_rows("train")[:99])
    err = textcls("adjust", weak_model_file, "-o", "a", "--min-precision", 0.8, "--data", seen).err
    textcls("adjust", weak_model_file, "-o", "b", "--min-precision", 0.8)
    assert "its own held-out scores" in err and read_model("a").version == read_model("b").version


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ((), "nothing to adjust"),
        (("--min-recall", "体肓=0.9"), 'names "体肓"'),
        (("--min-recall", "high"), "CLASS=0.95"),
        (("--min-precision", "95"), "between 0 and 1"),
    ],
)
def test_refusals(textcls, model_file, options, cause):
    status, _, err = textcls("adjust", model_file, "-o", "a", *options)
    assert status == 1 and cause in err and not Path("a").exists()


def test_a_multi_label_hierarchy_through_the_commands(textcls, tmp_path):
    data, test = (
        write_rows(tmp_path / f"{split}.jsonl", in_tree(tagged_rows(split)))
        for split in ("train", "test")
    )
    _, out, err = textcls("train", data, "-o", "a", "--preset", "fast", "--hierarchy", "/")
    assert "Multi-label: " in err and "Micro-F1 in cross-validation" in out
    textcls("adjust", "a", "-o", "b", "--min-precision", 0.9)
    messages = list(map(json.loads, textcls("predict", "b", test).out.splitlines()))
    assert {len(message["labels"]) for message in messages} >= {1, 2}
    for message, row in zip(messages, in_tree(tagged_rows("test")), strict=True):
        first = message["labels"][0] if message["labels"] else {"label": None}
        assert first.items() <= message.items() and message["truth"] == sorted(row["label"])
    textcls("predict", "b", test, "-o", "labels.parquet")
    assert pq.read_table("labels.parquet")["truth"].to_pylist() == [m["truth"] for m in messages]

    top, leaves = json.loads(textcls("evaluate", "b", test, "--json").out)["levels"]
    assert (
        [*top["classes"]] == ["A", "B"] and len(leaves["classes"]) == 6 and top["micro"]["f1"] > 0.9
    )
    assert "level 2" in textcls("evaluate", "b", test, "--report", "r.html").out
    assert "Level by level" in Path("r.html").read_text()
    assert "Also " in textcls("explain", "a", test).out
    assert "|" in textcls("check", data).out
    assert (
        "Single-label"
        in textcls("train", test, "-o", "c", "--preset", "fast", "--single-label").err
    )
