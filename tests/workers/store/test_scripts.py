"""Proxies and some servers refuse a script that touches a key which it has not declared."""

import re
from pathlib import Path

import workers
from tests.workers.monitor.joining import HOUR, Joining, label
from workers.store import heartbeats, join, learning, switch, windows

# Makes a script fail, as they would.
_STRICT = """
local own_keys, real = {}, redis
for _, key in ipairs(KEYS) do own_keys[key] = true end
local redis = {call = function(command, key, ...)
  if not own_keys[key] then error('undeclared key ' .. key) end
  return real.call(command, key, ...)
end}
"""


def test_the_join_and_the_windows_declare_their_keys(redis_server, monkeypatch):
    for module, name in [(join, "_SWAP_LUA"), (join, "_TIDY_LUA"), (windows, "_READ_LUA")]:
        monkeypatch.setattr(module, name, _STRICT + getattr(module, name))
    with redis_server.client() as redis:
        first, second, third = (Joining(redis, capacity=50, seconds=HOUR) for _ in range(3))
        other = {"model": "m2", "label": "b"}
        first.labels(*(label(n, "a", truth="a") for n in range(200)))
        first.labels(label("audit", "a", review="audit", other=other))
        second.now += 700
        second.feedback({"id": "audit", "label": "a"})
        first.now += 800
        assert first.feedback({"id": "audit", "label": "b"}) == {"corrected": 1}
        assert first.windows.pairs("r1") and first.store.pool(join.Pool.LABELS).level > 0
        third.now += 30 * HOUR
        third.store.tidy(third.now)
        assert [third.cells(window) for window in windows.WINDOWS] == [{}, {}, {}]
        assert not redis.keys("*join:*")


def test_every_other_script_names_only_its_keys():
    paths = [
        p for p in Path(workers.__file__).parent.rglob("*.py") if "redis.call" in p.read_text()
    ]
    assert {Path(m.__file__) for m in (heartbeats, learning, switch)} <= set(paths)
    for path in set(paths) - {Path(join.__file__), Path(windows.__file__)}:
        keys = re.findall(r"redis\.call\('\w+', ([^,)]+)", path.read_text())
        assert all(key.startswith("KEYS[") for key in keys), path
