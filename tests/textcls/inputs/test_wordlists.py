import pytest

from textcls.errors import InputError
from textcls.inputs.wordlists import read_dictionary, read_groups


@pytest.fixture
def saved(tmp_path):
    def save(content):
        (tmp_path / "list.txt").write_text(content, "utf-8")
        return str(tmp_path / "list.txt")

    return save


@pytest.mark.parametrize(
    "line",
    [
        "云计算 5 n",
        "云计算　5　n",
        "云计算,5,n,,",
        "云计算;5;n",
        '"云计算"\t"5.0"\t"N"',
        " 云计算 5 n ",
    ],
)
def test_a_dictionary_as_editors_and_spreadsheets_save_it(saved, line):
    assert read_dictionary(saved(f"# my words\n\n,,\n{line}\r\n")) == [("云计算", 5, "n")]


@pytest.mark.parametrize("phrase", ["machine learning", "café au lait", "Mate 60 pro", "#hashtag"])
def test_phrases_stay_whole(saved, phrase):
    assert read_dictionary(saved(phrase)) == [(phrase, None, "")]


def test_several_words_on_a_dictionary_line_are_refused(saved):
    with pytest.raises(InputError, match="line 2: expected a word"):
        read_dictionary(saved("云计算\n央行,人行"))


@pytest.mark.parametrize(
    "line", ["央行 人行", "央行，人行", '"央行","人行",', "央行 = 人行", "央行\t人行"]
)
def test_groups(saved, line):
    assert read_groups(saved(line)) == [("央行", "人行")]


def test_a_group_of_one_is_refused(saved):
    with pytest.raises(InputError, match="line 1"):
        read_groups(saved("央行"))


TABLE = "云原生,500,nz\n大模型,300,n\n"
WORDS = [("云原生", 500, "nz"), ("大模型", 300, "n")]


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    "above", ["sep=,", "Word,Frequency,Tag", "行业词表,,\n,,\n词语,词频,词性", "词 词频"]
)
def test_a_header_is_skipped(saved, above):
    assert read_dictionary(saved(f"{above}\n{TABLE}")) == WORDS


@pytest.mark.filterwarnings("error")
def test_ordinary_lists_get_no_warning(saved):
    assert len(read_dictionary(saved("word count\n\n云原生 5\n大模型\n\n合计"))) == 4


def test_a_title_above_groups_is_refused_unless_it_is_a_comment(saved):
    with pytest.raises(InputError, match="line 1"):
        read_groups(saved("同义词表,\n,\n央行,人行"))
    assert read_groups(saved("# 同义词表,\n,\n央行,人行")) == [("央行", "人行")]
