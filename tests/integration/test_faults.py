"""The short form of `python -m benchmarks.faults`."""

from itertools import product

from tests import commit_first
from tests.faults import REDIS_FAULTS, TOPIC_FAULTS, WORKER_FAULTS, draw_faults, run_faults
from tests.fleet import BAD_EVERY
from tests.pipeline import CLIENTS, GUARANTEES


def test_no_fault_loses_a_document_or_doubles_one_under_exactly_once(kafka, redis_server, tmp_path):
    setups = list(product(CLIENTS, GUARANTEES))
    faults = draw_faults(len(WORKER_FAULTS), seed=1, kinds=WORKER_FAULTS)
    verdicts = run_faults(kafka, redis_server, tmp_path, setups, 16_000, faults, workers=2)
    for (client, guarantee), verdict in verdicts.items():
        assert verdict.documents >= 16_000, client
        assert (verdict.lost, verdict.dead_letters) == (0, 16_000 // BAD_EVERY), (client, guarantee)
        assert guarantee == "at-least-once" or verdict.duplicates == 0, client
        assert verdict.models == 2, (client, guarantee)


def test_nor_does_a_fault_of_the_documents_topic_or_of_redis(kafka, redis_server, tmp_path):
    setups = [(client, "exactly-once") for client in CLIENTS]
    faults = [*TOPIC_FAULTS, *REDIS_FAULTS]
    verdicts = run_faults(kafka, redis_server, tmp_path, setups, 1400, faults, workers=1, rate=400)
    for setup, verdict in verdicts.items():
        assert verdict.documents >= 1400 and verdict.deleted <= 400, setup
        assert (verdict.lost, verdict.duplicates) == (0, 0), setup


def test_the_check_fails_if_the_commit_comes_first(kafka, redis_server, tmp_path):
    setups = [(client, "at-least-once") for client in CLIENTS]
    verdicts = run_faults(
        kafka,
        redis_server,
        tmp_path,
        setups,
        1000,
        ["refuse_labels"],
        workers=1,
        program=commit_first.PROGRAM,
    )
    assert all(verdict.lost > 0 for verdict in verdicts.values()), verdicts
