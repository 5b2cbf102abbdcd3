"""publish, models, idf and status, as an operator types them."""

import pytest

from tests.servers import RedisServer
from workers.cli import main


@pytest.fixture
def textcls(cli, monkeypatch, capsys):
    """Run a command in this process. Return what it printed, having checked its exit status."""

    def run(*arguments, status=0, **env):
        with monkeypatch.context() as patch:
            for name, value in cli.environment(env).items():
                patch.setenv(name, value)
            code = main([str(argument) for argument in arguments])
        printed = "".join(capsys.readouterr())
        assert code == status, printed
        return printed

    return run


def row(table, start):
    return next(line for line in table.splitlines() if line.lstrip().startswith(start))


def test_publish_list_roll_back_and_activate(
    textcls, registry, model, weak_model, model_file, weak_model_file
):
    assert "textcls publish" in textcls("models", status=1)
    textcls("publish", weak_model_file, "--if-none")
    assert "stays active" in textcls("publish", model_file, "--if-none")
    assert weak_model.version in textcls("publish", model_file)
    table = textcls("models")
    assert "active" in row(table, model.version)
    assert "previous" in row(table, weak_model.version)
    textcls("models", "rollback")
    assert registry.deployment().active == weak_model.version
    textcls("models", "activate", model.version[:8])
    assert registry.deployment().active == model.version


def test_a_shadow_becomes_a_canary(textcls, registry, model, weak_model, model_file):
    registry.publish(weak_model)
    assert "not both" in textcls("publish", model_file, "--shadow", "--canary", 5, status=1)
    assert "100%" in textcls("publish", model_file, "--canary", 101, status=1)
    for options, role in ((["--shadow"], "shadow 20%"), (["--canary", 2.5], "canary 2.5%")):
        textcls("publish", model_file, *options)
        assert role in row(textcls("models"), model.version)
        assert registry.deployment().active == weak_model.version


def test_a_damaged_file_is_refused_by_name(textcls, registry, weak_model, model_file, tmp_path):
    before = registry.publish(weak_model)
    cut = tmp_path / "cut.model"
    cut.write_bytes(model_file.read_bytes()[:-1])
    assert "cut.model" in textcls("publish", cut, status=1)
    assert registry.deployment() == before


def test_an_unwritable_directory_does_not_stop_publishing(cli, registry, model, model_file):
    result = cli.run("publish", model_file, env={"TEXTCLS_MODEL_DIR": model_file})
    assert "can't keep a copy" in result.stderr
    assert registry.deployment().active == model.version


def test_idf_shows_the_terms_that_moved_and_pins(textcls, registry, model):
    registry.publish(model)
    idf = model.idf.copy()
    idf[50] *= 0.8
    idf[60] *= 1.1
    registry.add_epoch(model.version, idf, documents=1234)
    shown = textcls("idf")
    assert "serving" in row(shown, "1 ")
    moves = shown.splitlines()[-2:]
    for line, term, change in zip(moves, (50, 60), ("-20.0%", "+10.0%"), strict=True):
        assert model.term_names.spell(term).strip() in line
        assert change in line
    assert "no epoch 7" in textcls("idf", "pin", 7, status=1)
    textcls("idf", "pin", 0)
    assert "pinned" in row(textcls("idf"), "0 ")
    textcls("idf", "unpin")
    assert registry.deployment().models[model.version].epoch == 1


def test_status_names_each_thing_that_is_wrong(textcls, stack, redis_server):
    redis_server.client().config_set("maxmemory", "1gb", "maxmemory-policy", "allkeys-lru")
    shown = textcls("status", status=1)
    for problem in ("topics create", "noeviction", "no worker", "no monitor", "textcls publish"):
        assert problem in shown


@pytest.mark.parametrize("command", ["publish", "models", "idf", "demo"])
def test_an_unreachable_redis_is_one_line(cli, model_file, command):
    arguments = [model_file] if command == "publish" else []
    result = cli.run(command, *arguments, env={"TEXTCLS_KAFKA_BOOTSTRAP": "embedded"}, check=False)
    (line,) = result.stderr.splitlines()
    assert result.returncode == 1
    assert f"Redis at {cli.closed_address}" in line


def test_redis_with_tls_and_a_password(textcls, cli, model, model_file, tmp_path):
    password = tmp_path / "password"
    password.write_text("s3cret/@#\n")
    with RedisServer(tmp_path / "secure", password="s3cret/@#", tls=True) as server:
        cli.env |= server.env | {"TEXTCLS_REDIS_PASSWORD_FILE": password}
        assert "certificate" in textcls("publish", model_file, status=1)
        cli.env["TEXTCLS_REDIS_CA_FILE"] = server.ca_file
        assert model.version in textcls("publish", model_file)
        wrong = {"TEXTCLS_REDIS_PASSWORD_FILE": None, "TEXTCLS_REDIS_PASSWORD": "s3cret-wrong"}
        refusal = textcls("models", status=1, **wrong)
        assert "refused the login" in refusal
        assert "s3cret" not in refusal
