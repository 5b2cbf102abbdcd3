import pytest
from starlette.exceptions import HTTPException
from starlette.requests import Request

from textcls.errors import ConfigError
from workers.console.login import Login, LoginSettings

TOKEN = "0123456789:abcdef"
PROXY = {"desk_proxy_header": "X-User", "desk_proxy_from": "10.0.0.0/24, ::1"}


def editor(login, *headers, peer="10.0.0.7"):
    raw = [(name.encode(), value.encode()) for name, value in headers]
    try:
        return login.editor(Request({"type": "http", "headers": raw, "client": (peer, 1)}))
    except HTTPException as refusal:
        return refusal.status_code


def test_a_token_is_made_only_if_there_is_no_other_way_in():
    login = Login(LoginSettings())
    assert editor(login, ("x-textcls-token", login.made_token)) == "owner"
    assert editor(login) == editor(login, ("x-textcls-token", "é")) == 401
    assert login.made_token != Login(LoginSettings()).made_token
    for settings in ({"desk_token": TOKEN}, {"desk_editors": f"a:{TOKEN}"}, PROXY):
        assert Login(LoginSettings(**settings)).made_token is None


def test_editors_are_known_by_their_tokens():
    login = Login(LoginSettings(desk_editors=f"# team\r\n李雷 : {TOKEN}\r\n\r\nbo:{TOKEN}2"))
    assert editor(login, ("x-textcls-token", TOKEN)) == "李雷"
    assert editor(login, ("x-textcls-token", f"{TOKEN}2")) == "bo"
    assert editor(login, ("x-user", "bo")) == 401


def test_only_the_proxy_may_name_an_editor():
    login = Login(LoginSettings(**PROXY))
    assert editor(login, ("x-user", "ann")) == editor(login, ("x-user", "ann"), peer="::1") == "ann"
    assert editor(login, ("x-user", "ann"), ("x-forwarded-for", "10.0.0.7"), peer="10.0.1.7") == 403
    assert editor(login, ("x-user", "bo"), ("x-user", "ann")) == 403
    assert editor(login, ("x-user", "")) == editor(login, ("x-textcls-token", "")) == 403


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"desk_token": "secret"}, "16 to 200"),
        ({"desk_editors": f"a:{TOKEN}\nb:secret"}, "line 2: write NAME:TOKEN"),
        ({"desk_editors": f"a:{TOKEN}\nb:{TOKEN}"}, "a token of their own"),
        ({"desk_proxy_header": "X-User"}, "go together"),
        (PROXY | {"desk_proxy_from": "proxy.local"}, "--desk-proxy-from"),
    ],
)
def test_unsafe_settings_are_refused_without_quoting_a_token(settings, message):
    with pytest.raises(ConfigError, match=message) as caught:
        Login(LoginSettings(**settings))
    assert "secret" not in str(caught.value) and TOKEN not in str(caught.value)
