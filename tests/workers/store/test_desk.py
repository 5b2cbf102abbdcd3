from concurrent.futures import ThreadPoolExecutor

import pytest

from workers.store.desk import LEASE_SECONDS, UNDO_SECONDS, Answer, DeskStore, Seat, Skip, Undo

ANN, BO = Seat("ann", "1"), Seat("bo", "1")
LANES = [[f"{lane}{n}" for n in range(20)] for lane in "au"]


@pytest.fixture
def desk(registry, monkeypatch):
    desk = DeskStore(registry)
    desk.now = 1e9
    monkeypatch.setattr(registry, "now", lambda: desk.now)
    return desk


def answer(item, receipt):
    return Answer(item, receipt, item, receipt)


def test_pages_that_ask_at_once_get_different_items(desk):
    seats = [Seat("owner", str(n)) for n in range(8)]
    with ThreadPoolExecutor(8) as pool:
        hands = list(pool.map(lambda seat: desk.deal(seat, [], LANES).items, seats))
    assert sorted(item for hand in hands for item in hand) == sorted(LANES[0][:12] + LANES[1][:12])


def test_a_lease_lasts_while_it_is_renewed(desk):
    hand = desk.deal(ANN, [], LANES).items
    assert hand == ["a0", "u0", "a1"]
    for _ in range(2):
        desk.now += LEASE_SECONDS - 1
        assert sorted(desk.deal(ANN, [], LANES).items) == sorted(hand)
    desk.now += LEASE_SECONDS + 1
    taken = desk.deal(BO, [], LANES).items
    assert "a0" in taken and set(desk.deal(ANN, hand, LANES).items).isdisjoint(taken)


def test_a_skipped_item_goes_to_others_and_an_answered_one_to_nobody(desk):
    lanes = [["a0", "a1"], []]
    desk.deal(ANN, [], lanes)
    desk.record(ANN, [Skip("a0"), answer("a1", "r")])
    assert desk.deal(ANN, [], lanes) == ([], set(), 0)
    desk.now += LEASE_SECONDS + 1
    assert desk.deal(BO, [], lanes) == (["a0"], {"a1"}, 1)


def test_repeated_requests_neither_lose_nor_repeat_an_answer(desk):
    actions = [answer("a0", "first"), Undo("a0", "first"), answer("a0", "second")]
    assert desk.record(ANN, actions) == desk.record(ANN, actions) == {"second"}
    assert desk.claim() == []
    desk.now += UNDO_SECONDS
    assert [each.feedback for each in desk.claim()] == ["second"] and desk.claim() == []
    desk.now += 60  # the monitor that took it has died
    desk.confirm(desk.claim())
    assert desk.record(ANN, actions) == set()


def test_an_answer_on_its_way_to_kafka_is_replaced_and_not_taken_back(desk):
    desk.record(ANN, [answer("a0", "first")])
    desk.now += UNDO_SECONDS
    sending = desk.claim()
    assert desk.record(ANN, [Undo("a0", "first")]) == {"first"}
    desk.record(ANN, [answer("a0", "second")])
    desk.confirm(sending)
    assert desk.record(ANN, []) == {"second"}
