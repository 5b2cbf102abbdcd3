import random
import tracemalloc
from collections import Counter

import numpy as np
import pytest
from msgspec.structs import replace

from tests.corpora import as_documents, sample_rows
from textcls.curation.suggestions import suggest_documents
from textcls.documents import Document
from textcls.errors import ConfigError, InputError

LABELLED = as_documents(sample_rows("test"))
POOL = [replace(document, label=None) for document in LABELLED]


def ids(suggestions):
    return [each.document.id for each in suggestions]


def most_doubtful(model, documents, count):
    top_two = np.sort(model.classify(documents).probabilities)[:, -2:]
    return [documents[row] for row in np.argsort(top_two[:, 1] - top_two[:, 0])[:count]]


def test_the_model_is_wrong_far_more_often_on_what_it_suggests(weak_model):
    given = np.array(weak_model.labels)[weak_model.classify(POOL).best]
    wrong = given != [document.label for document in LABELLED]
    chosen = suggest_documents(weak_model, POOL, 20)
    positions = [each.position for each in chosen]
    assert [each.predicted for each in chosen] == given[positions].tolist()
    assert wrong[positions].mean() > 1.5 * wrong.mean()


def test_a_flood_of_copies_and_junk_takes_at_most_one_place(weak_model):
    (best,) = suggest_documents(weak_model, POOL, 1)
    copies = [replace(best.document, text=f"{best.document.text} {n}", id="c") for n in range(3000)]
    junk = [Document(text, id="junk") for text in ("", " ", "!!!", "Привет, как твои дела?")] * 50
    left_out = Counter()
    chosen = ids(suggest_documents(weak_model, copies + junk + POOL, 30, left_out=left_out))
    assert len(set(chosen)) == 30 and "junk" not in chosen
    assert len({"c", best.document.id} & set(chosen)) == 1
    assert left_out.total() == len(junk)


def test_one_doubtful_topic_does_not_take_every_place(weak_model):
    def reworded(text):
        rng, pieces = random.Random(0), [text[i : i + 2] for i in range(0, len(text), 2)]
        return [Document(" ".join(rng.sample(pieces, len(pieces))), id="alike") for _ in range(25)]

    def places_by_doubt(alike):
        return [d.id for d in most_doubtful(weak_model, alike + POOL, 20)].count("alike")

    alike = max((reworded(document.text) for document in POOL[:60]), key=places_by_doubt)
    by_doubt_alone = places_by_doubt(alike)
    chosen = ids(suggest_documents(weak_model, alike + POOL, 20))
    assert by_doubt_alone >= 10
    assert 0 < chosen.count("alike") <= by_doubt_alone / 2


@pytest.mark.parametrize("where", ["apart", "before", "after"])
def test_labelled_rows_and_their_copies_are_left_out(weak_model, where):
    first = suggest_documents(weak_model, POOL, 10)
    done = [replace(LABELLED[s.position], text=s.document.text + "（完）", id=None) for s in first]
    pool = {"apart": POOL, "before": done + POOL, "after": POOL + done}[where]
    second = suggest_documents(weak_model, pool, 10, labelled=done if where == "apart" else ())
    assert len(second) == 10 and not {None, *ids(first)} & set(ids(second))


def test_memory_does_not_grow_with_the_rows(weak_model):
    characters = "".join(document.text for document in POOL)

    def peak(count):
        rng = random.Random(0)
        rows = (Document("".join(rng.choices(characters, k=20))) for _ in range(count))
        tracemalloc.start()
        try:
            assert len(suggest_documents(weak_model, rows, 10)) == 10
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    peak(100)
    assert peak(20_000) < 1.3 * peak(4_000)


def test_with_too_few_rows(weak_model):
    assert len(suggest_documents(weak_model, POOL[:3] * 2, 10)) == 3
    for rows in ([], LABELLED, [Document("")]):
        with pytest.raises(InputError, match="no row is left"):
            suggest_documents(weak_model, rows, 10)
    with pytest.raises(ConfigError, match="at least 1"):
        suggest_documents(weak_model, POOL, 0)
