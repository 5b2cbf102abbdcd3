"""What benchmarks share: trained models, timed commands, and tables."""

import os
import subprocess
import sys
import time
from itertools import chain
from typing import NamedTuple

from tests.corpora import ROOT, SHARED

MODELS = ROOT / ".cache" / "models"

# The child reports its own peak: the one that the kernel keeps for it includes its parent's.
_REPORT_PEAK = """
import sys
from workers.cli import main
status = main()
print(open("/proc/self/status").read().split("VmHWM:")[1].split()[0], file=sys.stderr)
sys.exit(status)
"""


class Cost(NamedTuple):
    seconds: float
    megabytes: float


def default_model_file(corpus):
    """Train on a public corpus with no options, once. Delete .cache/models to train again."""
    path = MODELS / f"{corpus}.model"
    if not path.exists():
        MODELS.mkdir(parents=True, exist_ok=True)
        print(f"Training on {corpus}...", file=sys.stderr)
        run_command("train", SHARED / corpus / "train.jsonl.gz", "-o", path)
    return path


def run_command(*arguments):
    """Run `textcls` in a new process, with its output thrown away."""
    command = [sys.executable, "-c", _REPORT_PEAK, *map(str, arguments)]
    started = time.perf_counter()
    result = subprocess.run(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True)
    seconds = time.perf_counter() - started
    if result.returncode:
        sys.exit(result.stderr)
    return Cost(seconds, int(result.stderr.split()[-1]) / 1024)


def use_one_core():
    """Keep this process, and those that it starts, to one core."""
    os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})


def seconds_of(function, *arguments):
    started = time.perf_counter()
    function(*arguments)
    return time.perf_counter() - started


def verdict(target, met):
    return f"{target}: {'met' if met else 'MISSED'}"


def table(header, rows):
    print()
    for line in chain([header, ["---"] * len(header)], rows):
        print("| " + " | ".join(line) + " |", flush=True)
