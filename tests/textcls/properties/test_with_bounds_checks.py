import os
import subprocess
import sys
from pathlib import Path

from tests.corpora import ROOT


def test_properties_hold_with_bounds_checks_on(tmp_path):
    """Numba's cache does not tell checked kernels from unchecked ones, so these get their own."""
    result = subprocess.run(
        [sys.executable, "-m", "pytest", "-q", Path(__file__).with_name("checked.py")],
        env=os.environ | {"NUMBA_BOUNDSCHECK": "1", "NUMBA_CACHE_DIR": str(tmp_path)},
        cwd=ROOT,
        capture_output=True,
        text=True,
        timeout=3600,
    )
    assert result.returncode == 0, result.stdout + result.stderr
