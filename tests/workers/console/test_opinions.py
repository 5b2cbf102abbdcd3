import pytest

from tests.corpora import sample_model
from textcls.documents import Document
from workers.console.opinions import opinion
from workers.store.reloader import Served


@pytest.mark.slow
@pytest.mark.parametrize("name", ["full", "tree", "tagged tree"])
def test_each_of_the_likeliest_classes_has_its_own_words(name):
    model = sample_model(name)
    found = opinion(Served(model, 0, model.idf), Document("球队夺冠，教练很高兴。银行下调利率。"))
    likeliest = [label for label, _ in found["top_labels"]]
    assert sorted(likeliest) == sorted(model.classes)
    words = {label[-2:]: words for label, words in found["words"]}
    assert "球队" in words["体育"] and "球队" not in words["财经"]
    assert "银行" in words["财经"] and "银行" not in words["体育"]
