import pytest

from textcls.config import SVM, Config, read_config, to_config, write_config
from textcls.errors import ConfigError


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ({"weigthing": "itc"}, "unknown key `weigthing`; choose from .*weighting, normalise"),
        ({"weighting": "bm25"}, "weighting: unknown value 'bm25'; choose from .*tfidf"),
        ({"factors": {"titel": 2}}, "factors: unknown key `titel`; choose from .*title"),
        ({"factors": {"title": -1}}, "factors.title: Expected `float` >= 0"),
        ({"factors": {"tag_weights": {"n": "x"}}}, "factors.tag_weights.*Expected `float`"),
        ({"terms": {"body": ["words", "chars"]}}, r"terms.body\[1\]: .*'chars'.*characters"),
        ({"terms": {"body": ["bigrams"]}}, 'terms.body must include "words"'),
        ({"models": [{"kind": "knn"}]}, r"models\[0\].kind: .*'knn'; choose from .*neighbours"),
        ({"models": [{"c": 1}]}, r"models\[0\]: .*`kind`; choose from rocchio"),
        ({"models": [{"kind": "svm", "C": 1}]}, "unknown key `C`; choose from c, prior"),
        ({"models": [{"kind": "svm", "prior": "nb"}]}, "'nb'; choose from .*ratio"),
        ({"models": []}, "models: Expected `array` of length >= 1"),
        ({"stacker": "svm"}, "stacker: Expected `object`"),
    ],
)
def test_errors_name_the_key_and_the_choices(values, message):
    with pytest.raises(ConfigError, match=message):
        to_config(values)


def test_a_config_made_in_python_is_checked_too():
    with pytest.raises(ConfigError, match=r"models\[0\].c"):
        to_config(Config(models=(SVM(c=-1),)))


def test_paths_are_relative_to_the_file_and_survive_being_written(tmp_path, monkeypatch):
    (tmp_path / "in").mkdir()
    (tmp_path / "out").mkdir()
    monkeypatch.chdir(tmp_path)
    (tmp_path / "in" / "c.toml").write_text('[dictionaries]\nwords = ["words.txt"]')
    config = read_config("in/c.toml")
    assert config.dictionaries.words == ("in/words.txt",)
    write_config(config, "out/c.toml")
    assert read_config("out/c.toml") == config


def test_broken_toml_names_the_file_and_line(tmp_path):
    (tmp_path / "c.toml").write_text("weighting = itc")
    with pytest.raises(ConfigError, match=r"c\.toml: .*line 1"):
        read_config(tmp_path / "c.toml")
