import pytest

from textcls.text.normaliser import BREAK, standard_normaliser


@pytest.mark.parametrize(
    ("typed", "expected"),
    [
        ("Ｇ２０", "g20"),
        ("Straße ㈱ ﬁn", "strasse (株) fin"),
        ("臺灣裡", "台湾里"),
        ("股\u200b\ufeff\u00ad票\ud83d", "股票"),
        ("E\u200b\u0301", "é"),
        ("\u1100\u1161", "가"),
        ("ｶﾞ", "ガ"),
        (" \u3000a \t\r\n\0 b\n", "a b"),
        ("", ""),
    ],
)
def test_folding(typed, expected):
    assert standard_normaliser().strings(["前", typed, "后"]) == ["前", expected, "后"]


def test_a_line_break_survives_among_spaces_and_marks():
    text = standard_normaliser()(["e\u0301 \r\n b c"])
    assert (text.kinds == BREAK).nonzero()[0].tolist() == [1]


def test_endless_marks_are_cut_short():
    assert len(standard_normaliser().strings(["a" + "\u0323\u0301" * 50_000])[0]) <= 31
