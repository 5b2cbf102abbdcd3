import numpy as np

from tests.corpora import sample_rows
from workers.console.queue import Ranking, item_key
from workers.messages.review import ReviewMessage
from workers.store.reloader import Served


def message(id_, review="audit", predicted="a", confidence=0.5, text=""):
    return ReviewMessage(id_, review, predicted, confidence, "m", "", text)


def order(ranking, model=None):
    lanes = ranking.rank(lambda _: model and Served(model, 0, model.idf))["main"]
    return [[item.message.id for item in lane.values()] for lane in lanes]


def test_the_order_of_audit_items_ignores_labels_confidence_and_arrival():
    by_class, other = Ranking(), Ranking()
    for n in range(1000):
        by_class.add(message(n, predicted="ab"[n >= 500], confidence=n / 1000), seconds=n)
        other.add(message(999 - n), seconds=999 - n)
    audit, _ = order(by_class)
    assert audit == order(other)[0]
    assert 35 < sum(n >= 500 for n in audit[:100]) < 65


def test_todays_audit_items_come_before_last_weeks():
    ranking = Ranking()
    for n in range(200):
        ranking.add(message(n), seconds=7 * 86_400 * (n % 2))
    assert all(n % 2 for n in order(ranking)[0][:100])


def test_uncertain_items_go_by_the_doubt_of_the_model_that_is_active_now(model, weak_model):
    texts, ranking = [row["title"] for row in sample_rows("test")[:40]], Ranking()
    for n, text in enumerate(texts * 2):  # a copy is not asked again
        ranking.add(message(n, "uncertain", text=text), seconds=0)
    for active in (weak_model, model):
        second, first = np.sort(active.classify(texts).probabilities)[:, -2:].T
        _, uncertain = order(ranking, active)
        assert sorted(uncertain) == list(range(40))
        assert (np.diff((first - second)[uncertain]) > -1e-6).all()


def test_a_full_lane_is_cut_and_read_again_once_it_has_room():
    ranking = Ranking()
    for _ in range(2):
        for n in range(3000):
            ranking.add(message(n), seconds=0)
        audit, _ = order(ranking)
        assert not ranking.wants_refill()
        for n in audit:
            ranking.settle("main", item_key(str(n)))
        assert (len(audit), ranking.wants_refill()) in [(2000, True), (1000, False)]
    assert len(audit) == 1000
