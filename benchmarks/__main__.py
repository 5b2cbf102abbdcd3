"""Time every feature through every interface, one part after another.

    python -m benchmarks [library|commands|worker|monitor|scaling]...

Each part is also a command of its own, with options: `python -m benchmarks.worker --help`.
"""

import subprocess
import sys

PARTS = "library", "commands", "worker", "monitor", "scaling"


def main():
    chosen = sys.argv[1:] or PARTS
    if not set(chosen) <= set(PARTS):
        return __doc__
    failed = []
    for part in chosen:
        print(f"\n## {part.title()}", flush=True)
        # A process each: the parts pin themselves to cores, and measure their own memory.
        if subprocess.run([sys.executable, "-m", f"benchmarks.{part}"]).returncode:
            failed.append(part)
    return f"failed: {', '.join(failed)}" if failed else 0


if __name__ == "__main__":
    sys.exit(main())
