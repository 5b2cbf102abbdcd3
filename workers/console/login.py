"""Who may read documents and write verdicts.

The page sends its token in a header, never a cookie: a browser gives a cookie to every port of a
host, and adds it to other sites' requests. A login proxy does use one, hence the check of the site.
"""

import hmac
import ipaddress
import re
import secrets
from dataclasses import dataclass
from urllib.parse import quote

from starlette.exceptions import HTTPException
from starlette.requests import Request

from textcls.errors import ConfigError
from textcls.terminal.settings import secret, setting

TOKEN_HEADER = "X-Textcls-Token"
_OWNER = "owner"
# Too long to guess, so attempts need no limit.
_TOKEN = re.compile(r"[!-~]{16,200}")
_TOKEN_RULE = "16 to 200 ASCII characters without spaces, as from `openssl rand -hex 16`"
_MOST_NAME_CHARACTERS = 200


@dataclass(frozen=True)
class LoginSettings:
    desk_token: str | None = secret("the desk's token, in place of a printed one.")
    desk_editors: str | None = secret("a line NAME:TOKEN for each editor.")
    desk_proxy_header: str | None = setting(
        None, "The header in which a login proxy names the editor, such as X-Forwarded-User."
    )
    desk_proxy_from: str | None = setting(
        None, "That proxy's IP addresses or networks, with commas between."
    )


def login_link(console_url: str, token: str) -> str:
    """A fragment is sent to no server, so no proxy logs it."""
    return f"{console_url}desk#token={quote(token, safe='')}"


class Login:
    """`made_token` is the one to print, if the settings give no other way in."""

    def __init__(self, settings: LoginSettings) -> None:
        self._header, self._proxies = settings.desk_proxy_header, _proxies(settings)
        self._editors = _editors(settings.desk_editors or "")
        token = settings.desk_token
        if token and not _TOKEN.fullmatch(token):
            raise ConfigError(f"TEXTCLS_DESK_TOKEN takes {_TOKEN_RULE}")
        self.made_token = None
        if not (token or self._editors or self._header):
            self.made_token = token = secrets.token_urlsafe(18)
        if token:
            self._editors.setdefault(token, _OWNER)

    def editor(self, request: Request) -> str:
        """Return the editor's name, or refuse the request."""
        if request.headers.get("sec-fetch-site", "same-origin") != "same-origin":
            raise HTTPException(403, "Another site's page can't use the desk.")
        if name := self._named_by_proxy(request):
            return name
        if not self._editors:
            raise HTTPException(403, "Open the desk through your login proxy.")
        given = request.headers.get(TOKEN_HEADER, "").encode()
        for token, name in self._editors.items():
            if hmac.compare_digest(given, token.encode()):
                return name
        raise HTTPException(401, "This token is not valid." if given else "Log in with your token.")

    def _named_by_proxy(self, request: Request) -> str | None:
        if not (self._header and request.client):
            return None
        peer, names = (
            ipaddress.ip_address(request.client.host),
            request.headers.getlist(self._header),
        )
        # Of two, one may be the visitor's own, which the proxy failed to remove.
        if len(names) != 1 or not any(peer in network for network in self._proxies):
            return None
        return names[0].encode("latin-1").decode(errors="replace")[:_MOST_NAME_CHARACTERS]


def _proxies(settings: LoginSettings) -> list[ipaddress.IPv4Network | ipaddress.IPv6Network]:
    if bool(settings.desk_proxy_header) != bool(settings.desk_proxy_from):
        raise ConfigError(
            "--desk-proxy-header and --desk-proxy-from go together: anyone can send a header"
        )
    try:
        listed = filter(None, map(str.strip, (settings.desk_proxy_from or "").split(",")))
        return [ipaddress.ip_network(each, strict=False) for each in listed]
    except ValueError as error:
        raise ConfigError(f"--desk-proxy-from: {error}") from None


def _editors(text: str) -> dict[str, str]:
    """Return names by token. An error quotes no line, since it may hold a token."""
    editors: dict[str, str] = {}
    for number, line in enumerate(map(str.strip, text.splitlines()), 1):
        if not line or line.startswith("#"):
            continue
        name, _, token = map(str.strip, line.partition(":"))
        place = f"TEXTCLS_DESK_EDITORS, line {number}"
        if not (0 < len(name) <= _MOST_NAME_CHARACTERS and _TOKEN.fullmatch(token)):
            raise ConfigError(f"{place}: write NAME:TOKEN, with a token of {_TOKEN_RULE}")
        if token in editors:
            raise ConfigError(f"{place}: each editor needs a token of their own")
        editors[token] = name
    return editors
