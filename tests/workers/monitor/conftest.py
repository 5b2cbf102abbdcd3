import pytest

from workers.cli import main


@pytest.fixture
def rollout(cli, registry, monkeypatch, capsys):
    """Run `textcls rollout` in this process, and return its exit code and output."""
    for name, value in cli.env.items():
        monkeypatch.setenv(name, value)

    def run(*arguments):
        status = main(["rollout", *arguments])
        return status, "".join(capsys.readouterr())

    return run
