"""The `textcls` command, which kills itself with half of its second batch's records written."""

import os
import signal
import sys
from itertools import count

from workers.cli import main
from workers.worker.loop import Worker

PROGRAM = (sys.executable, __file__)
_send, _calls = Worker._send, count()


def send_half_and_die(self, output, producer):
    if next(_calls) == 0:
        return _send(self, output, producer)
    half = len(output.labels) // 2 + 1
    output.keys, output.labels = output.keys[:half], output.labels[:half]
    output.headers = output.headers[:half]
    output.copies = {topic: some[: len(some) // 3 + 1] for topic, some in output.copies.items()}
    _send(self, output, producer)
    producer.flush()
    os.kill(os.getpid(), signal.SIGKILL)


if __name__ == "__main__":
    Worker._send = send_half_and_die
    sys.exit(main())
