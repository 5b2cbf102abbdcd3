import subprocess
import sys

PROGRAM = """
import itertools, sys, time
from workers.worker import watchdog
from workers.runtime.logs import LogSettings, configure_logging

configure_logging(LogSettings())
watchdog._TICK_SECONDS = 0.01
with watchdog.Watchdog(itertools.count().__next__, 0.05):
    time.sleep(0.5)
print("kept going", flush=True)
with watchdog.Watchdog(lambda: 0, 0.05):
    time.sleep(30)
"""


def test_only_a_loop_without_progress_is_ended_and_the_log_says_where():
    result = subprocess.run([sys.executable, "-c", PROGRAM], capture_output=True, text=True)
    assert (result.returncode, result.stdout) == (1, "kept going\n")
    assert "has hung" in result.stderr
    assert "<string>:12" in result.stderr
