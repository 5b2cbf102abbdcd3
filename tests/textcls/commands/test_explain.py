import json

from tests.corpora import sample_rows

TEXT = "央行宣布降准，股市应声上涨，球队赞助商也受益"


def test_shows_the_label_its_terms_and_the_keywords(textcls, model_file):
    found = json.loads(textcls("explain", model_file, TEXT, "--json", "--top", 3).out)
    assert found["label"] == found["top_labels"][0][0] == "财经"
    assert len(found["supporting"]) == 3 and found["opposing"] and found["keywords"]

    out = textcls("explain", model_file, TEXT, "--top", 3).out
    assert f"财经 {found['confidence']:.1%}" in out
    for term, weight in found["supporting"] + found["opposing"]:
        assert term in out and f"{weight:+.2f}" in out
    assert f"Keywords: {found['keywords'][0][0]}" in out


def test_explains_each_row_of_a_file(textcls, model_file, test_file):
    lines = textcls("explain", model_file, test_file, "--json").out.splitlines()
    assert [json.loads(line)["id"] for line in lines] == [r["id"] for r in sample_rows("test")]


def test_says_when_there_is_nothing_to_explain(textcls, model_file):
    assert "No label" in textcls("explain", model_file, "！！！").out


def test_a_mistyped_file_name_is_not_explained_as_a_text(textcls, model_file):
    status, _, err = textcls("explain", model_file, "absent.csv")
    assert status == 1 and "absent.csv: No such file" in err


def test_rows_without_an_id_are_numbered(textcls, model_file, tmp_path):
    (tmp_path / "a.txt").write_text(f"{TEXT}\n球队夺冠\n", "utf-8")
    lines = textcls("explain", model_file, "a.txt", "--json").out.splitlines()
    assert [json.loads(line)["id"] for line in lines] == [1, 2]


def test_a_folder_is_read_only_if_its_name_has_a_slash(textcls, model_file, tmp_path):
    (tmp_path / "足球" / "财经").mkdir(parents=True)
    (tmp_path / "足球" / "财经" / "a.txt").write_text(TEXT, "utf-8")
    for argument, label in (("足球/", "财经"), ("足球", "体育")):
        assert json.loads(textcls("explain", model_file, argument, "--json").out)["label"] == label


def test_several_files(textcls, model_file, test_file):
    once = textcls("explain", model_file, test_file, "--json").out
    assert textcls("explain", model_file, test_file, test_file, "--json").out == once * 2
    assert "put quotes around" in textcls("explain", model_file, "央行", "降准").err
