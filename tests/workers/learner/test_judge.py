"""The promotion rule, on simulated editors and models of known accuracy."""

import random

import pytest

from workers.learner.judge import RISK, Answer, Case, ground_held, judge

CLASSES = [frozenset([name]) for name in "abcdefghij"]


def other_than(chance, truth, classes=CLASSES):
    return chance.choice([each for each in classes if each != truth])


def stream(chance, count, lead, classes=CLASSES):
    """The active model is right on 80%. Exactly one of the two is right on 12%."""
    for _ in range(count):
        truth, draw = chance.choice(classes), chance.random()
        wrong = other_than(chance, truth, classes)
        gained, lost = draw < 0.06 + lead / 2, 0.2 <= draw < 0.26 - lead / 2
        active = wrong if draw < 0.2 else truth
        candidate = truth if gained else wrong if lost else active
        yield Case(truth, Answer(active, 0.8), Answer(candidate, 0.8))


def corrections(cases):
    return [case for case in cases if case.truth != case.active.labels]


def outcome(cases, trial=1, every=50):
    """Look again and again, as the learner does."""
    for seen in range(every, len(cases) + every, every):
        judgement = judge(cases[:seen], trial)
        if judgement.fault or not judgement.lack:
            return "dropped" if judgement.fault else "promoted"
    return "undecided"


@pytest.fixture
def chance():
    return random.Random(0)


@pytest.mark.parametrize(("lead", "expected"), [(0.06, "promoted"), (-0.06, "dropped")])
@pytest.mark.parametrize("wrong", [0, 0.1])
def test_a_better_model_is_promoted_and_a_worse_one_dropped(chance, lead, expected, wrong):
    for _ in range(10):
        cases = [
            case._replace(truth=other_than(chance, case.truth)) if chance.random() < wrong else case
            for case in stream(chance, 2000, lead)
        ]
        assert outcome(cases, every=200) == expected


@pytest.mark.parametrize("classes", [CLASSES, CLASSES[:2]])
def test_random_answers_promote_nothing(chance, classes):
    for _ in range(10):
        cases = [
            c._replace(truth=chance.choice(classes)) for c in stream(chance, 600, -0.02, classes)
        ]
        assert outcome(cases, every=100) != "promoted"


def test_corrections_alone_are_no_evidence(chance):
    cases = corrections(stream(chance, 3000, -0.02))
    assert sum(case.truth == case.candidate.labels for case in cases) > 100
    assert outcome(cases) == "undecided"
    judgement = judge(cases, 1)
    assert (judgement.evidence.verdicts, judgement.evidence.discounted) == (0, len(cases))
    assert "hardly ever confirm" in judgement.lack


def test_nor_are_they_after_honest_verdicts_or_among_another_editors(chance):
    for _ in range(5):
        honest = list(stream(chance, 600, -0.02))
        biased = corrections(stream(chance, 2000, -0.02))
        assert outcome(honest + biased, every=100) != "promoted"
        mixed = honest + [case._replace(editor="bo") for case in biased]
        chance.shuffle(mixed)
        assert outcome(mixed, every=100) != "promoted"
        assert judge(mixed, 1).evidence.discounted >= len(biased)


def test_a_new_class_wins_only_beside_verdicts_that_confirm(chance):
    new = [Case(frozenset("z"), Answer(CLASSES[0], 0.8), Answer(frozenset("z")))] * 40
    assert "too few audit verdicts confirm" in judge(new, 1).lack
    assert outcome([*stream(chance, 50, 0), *new]) == "promoted"


@pytest.mark.slow
def test_the_risk_holds_over_many_trials_of_models_that_are_no_better(chance):
    pool, runs = list(stream(chance, 1000, 0)), 60
    pool += [case._replace(active=case.candidate, candidate=case.active) for case in pool]
    fooled = sum(
        any(
            outcome(chance.choices(pool, k=400), trial, 100) == "promoted" for trial in range(1, 21)
        )
        for _ in range(runs)
    )
    assert fooled <= RISK * runs


def test_a_later_trial_needs_more_evidence(chance):
    cases = list(stream(chance, 400, 0.08))
    assert judge(cases, 1).lack is None
    assert judge(cases, 10_000).evidence.progress < 1


def test_a_lead_does_not_excuse_a_class_that_collapses(chance):
    lost = [Case(frozenset("z"), Answer(frozenset("z")), Answer(CLASSES[0]))] * 10
    cases = list(stream(chance, 2000, 0.1))
    assert judge(cases, 1).lack is None
    assert "'z' collapses" in judge(cases + lost, 1).fault
    assert "'z' collapses" in ground_held(cases + lost)[1]


def test_held_out_rows_stop_only_a_candidate_that_is_clearly_behind(chance):
    assert ground_held([]) == (None, None)
    assert ground_held(list(stream(chance, 200, 0)))[1] is None
    lead, fault = ground_held(list(stream(chance, 200, -0.12)))
    assert lead < -0.05 and "points behind" in fault


def test_several_labels_are_scored_by_their_overlap():
    both, one, none = frozenset("ab"), frozenset("a"), frozenset()
    agreed = [Case(none, Answer(none), Answer(none)), Case(both, Answer(both), Answer(both))]
    judgement = judge([*agreed, Case(both, Answer(one), Answer(both))] * 40, 1)
    assert judgement.lack is None
    assert judgement.evidence.active_accuracy == pytest.approx((2 + 2 / 3) / 3, abs=1e-4)
