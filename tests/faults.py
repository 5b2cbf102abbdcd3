"""Stream documents through workers while things break, then count what was lost or doubled."""

import random
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import ExitStack

from tests.fleet import Fleet
from tests.pipeline import Pipeline
from tests.servers import Cli
from tests.servers.cli import PROGRAM

# Each kind, with its weight in the draw.
WORKER_FAULTS = {
    "kill": 4,
    "freeze": 3,
    "scale_up": 1,
    "scale_down": 1,
    "restart_broker": 1,
    "restart_redis": 1,
    "swap_model": 1,
    "refuse_labels": 1,
}
# These strike once a share of the documents is sent, so that the topic's content is known.
TOPIC_FAULTS = {
    "recreate_topic": 1,
    "recreate_topic_while_frozen": 1,
    "add_partition": 1,
    "abort_transaction": 1,
}
REDIS_FAULTS = {"publish_after_flush": 1, "fill_redis": 1, "demote_redis": 1}
FAULTS = WORKER_FAULTS | TOPIC_FAULTS | REDIS_FAULTS | {"stop_child": 1}
# For a `KafkaCluster`: what happens to the broker that leads a partition of the documents.
FAILOVERS = ["freeze_leader", "kill_leader", "stop_leader"]


def draw_faults(count, seed, kinds=FAULTS):
    """Return every kind once, as far as `count` allows, then more at random, in a random order."""
    chance = random.Random(seed)
    faults = chance.sample(list(kinds), min(count, len(kinds)))
    faults += chance.choices(list(kinds), list(kinds.values()), k=count - len(faults))
    chance.shuffle(faults)
    return faults


def run_faults(
    kafka,
    redis,
    directory,
    setups,
    documents,
    faults,
    *,
    seed=0,
    workers=3,
    program=(PROGRAM,),
    rate=None,
    announce=lambda number, fault: None,
):
    """Return a verdict for each (client, guarantee). They run side by side, on the same servers."""
    chance = random.Random(seed)
    with ExitStack() as stack, ThreadPoolExecutor(2 * len(setups)) as pool:
        fleets = []
        for client, guarantee in setups:
            folder = directory / f"{client}-{guarantee}"
            folder.mkdir()
            cli = stack.enter_context(Cli(folder, kafka, redis))
            # Small batches put a worker between a write and a commit for most of a burst.
            cli.env["TEXTCLS_BATCH_SIZE"] = max(50, documents // len(faults) // 50)
            fleets.append(Fleet(cli, kafka, client, guarantee, program, seed, rate))

        def everywhere(action):
            list(pool.map(action, fleets))

        for fleet in fleets * workers:
            fleet.scale_up()
        for number, fault in enumerate(faults):
            for fleet in fleets:
                fleet.wait_ready()
            announce(number, fault)
            share = range(
                documents * number // len(faults), documents * (number + 1) // len(faults)
            )
            feeding = [pool.submit(fleet.feed, share, fault in FAILOVERS) for fleet in fleets]
            if fault.startswith("restart"):
                fleets[0].wait_until_busy()
                server = kafka if fault == "restart_broker" else redis
                chance.choice([server.kill, server.stop])()
                server.start()
            elif fault in FAILOVERS:
                leader = chance.choice(kafka.leaders(fleets[0].pipeline.names.documents))
                fleets[0].wait_until_busy()
                getattr(leader, fault.removesuffix("_leader"))()
                # The work must get done while the broker is away.
                wait(feeding)
                everywhere(Fleet.catch_up)
                if fault == "stop_leader":
                    check_replication(kafka, f"created-{number}")
                kafka.start()
            elif fault == "publish_after_flush":
                redis.flush()
                everywhere(Fleet.swap_model)
            elif fault == "fill_redis":
                with redis.full():
                    everywhere(Fleet.roll_back)
            elif fault == "demote_redis":
                with redis.as_replica_of(fleets[0].cli.closed_address):
                    everywhere(Fleet.work_without_redis)
            elif fault == "scale_up" and len(fleets[0].workers) >= 2 * workers:
                everywhere(Fleet.scale_down)  # a long run must not fill the machine
            else:
                wait(feeding if fault in TOPIC_FAULTS else ())
                everywhere(getattr(Fleet, fault))
            for future in feeding:
                future.result()
        return {setup: fleet.verdict() for setup, fleet in zip(setups, fleets, strict=True)}


def check_replication(kafka, namespace):
    """Topics get three replicas, and need two in sync, even if made while a broker is down."""
    topic = Pipeline(kafka, namespace).names.labels
    assert {len(partition["replica_nodes"]) for partition in kafka.partitions(topic)} == {3}
    assert kafka.setting(topic, "min.insync.replicas") == "2"
