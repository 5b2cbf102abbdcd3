"""The `textcls` command with a bug put in: it commits before the broker has acknowledged."""

import sys
import time

from workers.cli import main
from workers.worker.delivery import AtLeastOnce

PROGRAM = (sys.executable, __file__)


def commit_first(self, offsets, then):
    self.consumer.commit(offsets)
    self.producer.flush()
    then(time.time())


if __name__ == "__main__":
    AtLeastOnce.commit = commit_first
    sys.exit(main())
