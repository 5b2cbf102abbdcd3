"""`textcls serve` beside fastText behind FastAPI and uvicorn: `python -m benchmarks.serve`.

Each server has one core, and the load comes from another, a headline a request, on connections
that are kept open. At full load each connection asks again as soon as it is answered. At half of
that rate requests come at random times, and each is timed from when it was due.
"""

import argparse
import json
import os
import random
import select
import socket
import subprocess
import sys
import time
from collections import deque
from contextlib import ExitStack, contextmanager
from itertools import cycle
from statistics import median, quantiles
from typing import NamedTuple

import psutil

from benchmarks.harness import default_model_file, table, verdict
from benchmarks.peers import fasttext_file
from tests.corpora import shared_rows
from tests.servers import wait_until
from tests.servers.processes import free_port
from tests.servers.prometheus import http_get

CORPUS = "thucnews_titles"
_HEAD = b"POST /classify HTTP/1.1\r\nHost: 127.0.0.1\r\nContent-Type: application/json\r\n"


class Figures(NamedTuple):
    rate: float
    cpu_microseconds: float
    p50: float
    p99: float


def requests():
    for number, row in enumerate(shared_rows(CORPUS, "test")):
        body = json.dumps({"id": f"d{number}", "text": row["text"]}, ensure_ascii=False).encode()
        yield b"%sContent-Length: %d\r\n\r\n%s" % (_HEAD, len(body), body)


def load(port, messages, connections, seconds, rate=None):
    """Return each request's seconds. Without a rate, keep every connection busy."""
    with ExitStack() as stack:
        poller, idle, busy = stack.enter_context(select.epoll()), deque(), {}
        for _ in range(connections):
            idle.append(stack.enter_context(socket.create_connection(("127.0.0.1", port))))
            idle[-1].setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)
            poller.register(idle[-1], select.EPOLLIN)
        due = time.perf_counter()
        end, taken, arrivals = due + seconds, [], random.Random(0)
        while due < end or busy:
            now = time.perf_counter()
            while idle and due < end and due <= now:
                (client := idle.popleft()).sendall(next(messages))
                busy[client.fileno()] = client, due, b""
                due = due + arrivals.expovariate(rate) if rate else now
            # epoll sleeps in whole milliseconds, which is longer than the gaps.
            for number, _ in poller.poll(0 if rate or idle else 1):
                client, since, reply = busy.pop(number)
                reply += (more := client.recv(65536))
                assert more and reply.startswith(b"HTTP/1.1 200"), reply
                if more.endswith((b"}", b"}\n")):
                    taken.append(time.perf_counter() - since)
                    idle.append(client)
                else:
                    busy[number] = client, since, reply
        return taken


@contextmanager
def server(core, *arguments):
    """Start `python -m ARGUMENTS PORT` on one core, and yield the process and the port."""
    port = free_port()
    command = ["taskset", "-c", core, sys.executable, "-m", *arguments, port]
    with subprocess.Popen(list(map(str, command))) as process:
        try:
            url = f"http://127.0.0.1:{port}/openapi.json"
            wait_until(lambda: process.poll() or http_get(url)[0] == 200, timeout=600)
            yield psutil.Process(process.pid), port
        finally:
            process.terminate()


def measure(process, port, messages, connections, seconds):
    load(port, messages, connections, seconds / 5)
    before = sum(process.cpu_times()[:2])
    answered = len(load(port, messages, connections, seconds))
    cpu, rate = sum(process.cpu_times()[:2]) - before, answered / seconds
    cuts = quantiles(load(port, messages, connections, seconds, rate / 2), n=100)
    return Figures(rate, 1e6 * cpu / answered, 1000 * cuts[49], 1000 * cuts[98])


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, default=5, help="of each measurement")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--connections", type=int, default=64)
    options = parser.parse_args()
    ours = "workers", "serve", default_model_file(CORPUS), "--log-level", "error", "--port"
    theirs = "benchmarks.serve_peer", fasttext_file(CORPUS)
    messages, cores = cycle(list(requests())), sorted(os.sched_getaffinity(0))
    os.sched_setaffinity(0, cores[:1])
    work = messages, options.connections, options.seconds
    with server(cores[-1], *ours) as first, server(cores[-1], *theirs) as second:
        rounds = [(measure(*first, *work), measure(*second, *work)) for _ in range(options.rounds)]
    medians = [Figures(*map(median, zip(*own, strict=True))) for own in zip(*rounds, strict=True)]
    table(
        ["Server", "Requests a second", "CPU µs a request", "p50 at half load, ms", "p99"],
        [
            [name, f"{rate:,.0f}", f"{cpu:.0f}", f"{p50:.1f}", f"{p99:.1f}"]
            for name, (rate, cpu, p50, p99) in zip(("textcls", "fastText"), medians, strict=True)
        ],
    )
    ratio = medians[0].rate / medians[1].rate
    print(f"\n{ratio:.2f}× the requests.", verdict("2×", ratio >= 2), end="; ")
    print(verdict("p99 under 10 ms", medians[0].p99 < 10))


if __name__ == "__main__":
    main()
