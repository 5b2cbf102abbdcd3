import pytest

from tests.corpora import as_documents, sample_rows
from textcls.curation.duplicates import first_copies, signatures
from textcls.documents import Document

NEWS = "央行宣布下调存款准备金率，释放长期资金约5000亿元以支持实体经济"
POST = "The council voted on Tuesday to close 12 of the old bridges until the spring floods end"


def groups(*texts):
    return first_copies(signatures([Document(text) for text in texts])).tolist()


@pytest.mark.parametrize(
    ("text", "copy"),
    [
        (NEWS, NEWS + "(图)"),
        (NEWS, NEWS.replace("，", " ").replace("5000", "７２")),
        (NEWS, NEWS.replace("准备", "準備").replace("经济", "經濟")),
        (POST, POST.upper().replace(" ", "\n ")),
        (POST, f"RT {POST}!"),
    ],
)
def test_a_small_change_leaves_a_copy(text, copy):
    assert groups("另一件事", text, "something else", copy) == [0, 1, 2, 1]


def test_texts_that_share_only_words_or_a_beginning_differ():
    reordered = " ".join(reversed(POST.split()))
    texts = [POST, reordered, NEWS, NEWS[:12] + "后，银行股全线上涨，地产股紧随其后", ""]
    assert groups(*texts) == [0, 1, 2, 3, 4]
    assert groups() == []


def test_different_articles_are_not_copies():
    documents = as_documents(sample_rows("train"))
    assert first_copies(signatures(documents)).tolist() == list(range(len(documents)))
