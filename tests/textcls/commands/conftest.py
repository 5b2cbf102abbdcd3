from typing import NamedTuple

import pytest

from tests.corpora import sample_rows, write_rows
from workers.cli import main


class Outcome(NamedTuple):
    status: int
    out: str
    err: str


@pytest.fixture
def textcls(capsys, tmp_path, monkeypatch):
    """Run a command in this process, in an empty folder."""
    monkeypatch.chdir(tmp_path)

    def run(*arguments):
        return Outcome(main([*map(str, arguments)]), *capsys.readouterr())

    return run


@pytest.fixture
def test_file(tmp_path):
    return write_rows(tmp_path / "test.jsonl", sample_rows("test"))
