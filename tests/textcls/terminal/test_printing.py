import json
import sys

import pytest

from textcls.terminal.printing import console, json_line


def test_indented_json_stays_json_on_one_line():
    message = {"id": 10**30, "text": "降准\n\x9b\u2028"}
    line = json_line(json.dumps(message, indent="\t", ensure_ascii=False).encode() + b"\r\n")
    assert line.isprintable() and json.loads(line) == message


def test_other_messages_cannot_act_on_a_terminal():
    assert json_line(b"a\n\x1b[2J\xff") == "a\\u000a\\u001b[2J\ufffd"


def test_a_closed_pipe_is_left_to_the_command(monkeypatch):
    def write(text):
        raise BrokenPipeError

    with monkeypatch.context() as patch, pytest.raises(BrokenPipeError):
        patch.setattr(sys.stdout, "write", write)
        console().print("a")
