"""Break things at random under three workers, and count lost and doubled documents.

    python -m benchmarks.faults [--client confluent] [--guarantee exactly-once] [--faults N]

Each client and guarantee gets three workers of its own, side by side on one broker and Redis.
Exits with 1 if a document is lost, or doubled under exactly-once. `--commit-first` runs workers
that commit before the broker's acknowledgement, to show that the check can fail. Documents are
matched by id; those deleted with their topic before a worker committed them are not lost.
`--rate` sends slowly, for a long run on a busy machine.

`--failover` runs three brokers instead. Each fault kills, stops or freezes a partition's leader,
and the workers must label all that was sent before it comes back.
"""

import argparse
import sys
import tempfile
from collections import Counter
from itertools import cycle, islice, product
from pathlib import Path

from benchmarks.harness import table
from tests import commit_first
from tests.faults import FAILOVERS, FAULTS, draw_faults, run_faults
from tests.pipeline import CLIENTS, GUARANTEES
from tests.servers import KafkaCluster, KafkaServer, RedisServer


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("--client", choices=CLIENTS, action="append")
    parser.add_argument("--guarantee", choices=GUARANTEES, action="append")
    parser.add_argument("--documents", type=int, help="500,000; with --rate, 3 s of it a fault")
    parser.add_argument("--rate", type=int, help="documents a second, in place of large bursts")
    parser.add_argument("--kind", choices=FAULTS, action="append", help="draw only these faults")
    parser.add_argument("--faults", type=int, default=24)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--commit-first", action="store_true")
    parser.add_argument("--failover", action="store_true")
    parser.add_argument("--workers", type=int, default=3)
    parser.add_argument("--keep", type=Path, help="a new folder for the servers' and workers' logs")
    options = parser.parse_args()
    kinds = {kind: FAULTS[kind] for kind in options.kind or FAULTS}
    documents = options.documents or (
        3 * options.rate * options.faults if options.rate else 500_000
    )
    servers, faults = KafkaServer, draw_faults(options.faults, options.seed, kinds)
    if options.failover:
        servers, faults = KafkaCluster, list(islice(cycle(FAILOVERS), options.faults))
    program = {"program": commit_first.PROGRAM} if options.commit_first else {}
    print("Faults:", ", ".join(f"{count} {name}" for name, count in Counter(faults).items()))
    setups = list(product(options.client or CLIENTS, options.guarantee or GUARANTEES))
    with tempfile.TemporaryDirectory() as scratch:
        folder = options.keep or Path(scratch)
        with servers(folder / "kafka") as kafka, RedisServer(folder / "redis") as redis:
            verdicts = run_faults(
                kafka,
                redis,
                folder,
                setups,
                documents,
                faults,
                seed=options.seed,
                workers=options.workers,
                rate=options.rate,
                announce=lambda number, fault: print(number + 1, fault, file=sys.stderr),
                **program,
            )
    rows = [
        (*setup, *(f"{count:,}" for count in (v.documents, v.deleted, v.lost, v.duplicates)))
        for setup, v in verdicts.items()
    ]
    table(["Client", "Guarantee", "Documents", "Deleted unread", "Lost", "Duplicates"], rows)
    return any(
        v.lost or (v.duplicates and "exactly-once" in setup) for setup, v in verdicts.items()
    )


if __name__ == "__main__":
    sys.exit(main())
