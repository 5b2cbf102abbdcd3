"""A served model that gets better by itself, on real Kafka and Redis.

    python -m benchmarks.learning [--editor honest|sloppy|random|correcting] [--plot FILE.svg]

The first 200 rows of thucnews_titles train the first model. The other rows stream past once, and a
simulated editor answers the review topic and nothing else. The stream waits whenever the learner
trains, as a real one would at a few hundred verdicts a day.
"""

import argparse
import json
import random
import tempfile
import warnings
from contextlib import ExitStack
from pathlib import Path

from benchmarks.few_labels import HEADLINES, VECTORS
from benchmarks.harness import table
from benchmarks.plot import line_chart
from tests.corpora import as_documents, shared_rows, write_rows
from tests.pipeline import Pipeline
from tests.servers import Cli, KafkaServer, RedisServer
from textcls.evaluation.results import evaluate
from textcls.training import train
from workers.store.heartbeats import live_workers
from workers.store.learning import LearningStore

FIRST, HELD_OUT, BATCH = 200, 5_000, 2_000
PATIENCE = {"timeout": 3600, "interval": 0.5}


def answer(editor, chance, truth, predicted, classes):
    """Return the editor's verdict, or None if they give none."""
    if editor == "random":
        return chance.choice(classes)
    if editor == "sloppy" and chance.random() < 0.1:
        return chance.choice([name for name in classes if name != truth])
    return None if editor == "correcting" and predicted == truth else truth


def run_the_loop(options, cli, pipeline, first, stream, test):
    """Return the verdicts so far and the served accuracy, at the start and at each promotion."""
    data = write_rows(cli.directory / "first.jsonl", first)
    helps = ["--vectors", VECTORS, "--preset", options.preset]
    cli.run("train", data, "-o", "first.model", *helps, timeout=3600)
    cli.run("publish", "first.model")
    rates = "--audit-rate", options.audit_rate, "--uncertain-rate", options.uncertain_rate
    worker = cli.start("worker", *rates)
    learner = cli.start("learn", "--data", data, "--learn-interval", 1, *helps)
    registry, names = cli.registry(), pipeline.names
    store, chance = LearningStore(registry), random.Random(0)
    classes = sorted({row["label"] for row in first})
    given, read, served, points, reported = 0, {}, None, [], 0

    def has_caught_up():
        state = store.read()
        assert not (state and state.problem), state.problem
        if not state or state.examples.usable < given:
            return False
        deployment, (beat,) = registry.deployment(), live_workers(registry) or [None]
        waits = state.activity.startswith("waiting") or "as a shadow: " in state.activity
        loaded = beat and (beat.model, beat.candidate) == (deployment.active, deployment.candidate)
        return waits and loaded and "not every worker" not in state.activity

    for start in range(0, len(stream) + BATCH, BATCH):
        learner.wait_until(has_caught_up, "the learner", **PATIENCE)
        decisions = store.read().decisions[::-1]
        for decision in decisions[reported:]:
            print(
                f"{given:5} {decision.action}: {decision.reason}; {decision.evidence}", flush=True
            )
        reported = len(decisions)
        if (active := registry.deployment().active) != served:
            served = active
            points.append(
                (given, evaluate(registry.load_model(active), test).with_abstention.accuracy)
            )
            print(f"{given:5} serving {active}: {points[-1][1]:.1%}", flush=True)
        if given >= options.verdicts or not (rows := stream[start : start + BATCH]):
            break
        pipeline.send([{"id": n, "text": row["text"]} for n, row in enumerate(rows, start)])
        pipeline.drain(worker, timeout=3600)
        with pipeline.cluster() as cluster:
            ends = cluster.ends(names.review)
            batches = cluster.read(names.review, starts=read, ends=ends)
            items, read = [json.loads(value) for batch in batches for value in batch.values], ends
        verdicts = []
        for item in sorted(items, key=lambda item: item["id"]):
            truth = stream[item["id"]]["label"]
            if label := answer(options.editor, chance, truth, item["predicted"], classes):
                verdicts.append({"id": item["id"], "label": label})
        verdicts = verdicts[: options.verdicts - given]
        pipeline.send(verdicts, topic=names.feedback)
        given += len(verdicts)
    print(f"At the end: {store.read().activity}")
    return [*points, (given, points[-1][1])]


def on_random_labels(options, first, stream, test, counts):
    """Retrain by hand on as many random labels, with the same helps."""
    for count in counts:
        model = train(
            as_documents(first + stream[:count]),
            unlabelled=as_documents(stream[count : min(20 * count, count + 50_000)]),
            vectors=VECTORS,
            preset=options.preset,
        )
        yield count, evaluate(model, test).with_abstention.accuracy


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument(
        "--editor", choices=["honest", "sloppy", "random", "correcting"], default="honest"
    )
    parser.add_argument("--verdicts", type=int, default=4000)
    parser.add_argument("--audit-rate", type=float, default=0.014)
    parser.add_argument("--uncertain-rate", type=float, default=0.044)
    parser.add_argument("--preset", default="default")
    parser.add_argument(
        "--held-out", action="store_true", help="score on training rows, to choose a method"
    )
    parser.add_argument("--plot", type=Path, help="also retrain on random labels, and draw both")
    options = parser.parse_args()
    warnings.simplefilter("ignore")

    rows = shared_rows(HEADLINES, "train")
    rows = list({row["text"]: row for row in rows}.values())
    first, stream = rows[:FIRST], rows[FIRST:-HELD_OUT]
    test = as_documents(rows[-HELD_OUT:] if options.held_out else shared_rows(HEADLINES, "test"))
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        kafka = stack.enter_context(KafkaServer(folder / "kafka"))
        redis = stack.enter_context(RedisServer(folder / "redis"))
        cli = stack.enter_context(Cli(folder, kafka, redis))
        cli.env["TEXTCLS_KAFKA_CLIENT"] = "confluent"
        points = run_the_loop(options, cli, Pipeline(kafka, cli.namespace, 1), first, stream, test)
    table(["Verdicts", "Served model"], ([f"{n:,}", f"{share:.1%}"] for n, share in points))
    if options.plot:
        counts = [options.verdicts // share for share in (16, 4, 2, 1)]
        by_hand = [points[0], *on_random_labels(options, first, stream, test, counts)]
        table(["Random labels", "Retrained"], ([f"{n:,}", f"{share:.1%}"] for n, share in by_hand))
        steps = [(n, share) for i, (_, share) in enumerate(points) for n, _ in points[i : i + 2]]
        lines = {"Served by the learner": steps, "Retrained by hand, on random labels": by_hand}
        options.plot.write_text(line_chart(lines, "Verdicts", "Accuracy on thucnews_titles"))


if __name__ == "__main__":
    main()
