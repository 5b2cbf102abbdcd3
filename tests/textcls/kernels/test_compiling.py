import os
import shutil
import subprocess
import sys

import pytest

from tests.corpora import ROOT

pytestmark = pytest.mark.slow

CALLER = """
from textcls.callee import number
from textcls.kernels.compiling import kernel

@kernel
def call():
    return number()
"""
CALLEE = "from textcls.kernels.compiling import kernel\n@kernel\ndef number():\n    return {}\n"


def package(folder):
    source = folder / "textcls"
    shutil.copytree(ROOT / "textcls", source, ignore=shutil.ignore_patterns("__pycache__"))
    (source / "caller.py").write_text(CALLER)
    (source / "callee.py").write_text(CALLEE.format(1))
    return source


def call(folder, before=""):
    """Return the kernel's result, and whether it came from the cache."""
    code = f"{before}\nfrom textcls.caller import call\nprint(call(), len(call.stats.cache_hits))"
    env = os.environ | {"NUMBA_CACHE_DIR": str(folder / "cache"), "HOME": str(folder)}
    return subprocess.check_output([sys.executable, "-B", "-c", code], cwd=folder, env=env).split()


def test_a_kernel_is_compiled_again_when_one_that_it_calls_changes(tmp_path):
    source = package(tmp_path)
    assert [call(tmp_path), call(tmp_path)] == [[b"1", b"0"], [b"1", b"1"]]
    (source / "callee.py").write_text(CALLEE.format(2))
    assert call(tmp_path) == [b"2", b"0"]


def test_a_cache_that_cannot_grow_is_done_without(tmp_path):
    package(tmp_path)
    limit = "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (512, 512))"
    assert call(tmp_path, limit) == [b"1", b"0"]
