"""Who may reach the pages and Dagster's UI: the users of `web.users` or, with none, this machine alone."""

import base64
import ipaddress
import os
import secrets
from collections.abc import Collection
from contextlib import suppress
from time import monotonic
from urllib.parse import urlsplit

from starlette.authentication import AuthCredentials, AuthenticationBackend, AuthenticationError, BaseUser, SimpleUser
from starlette.middleware.authentication import AuthenticationMiddleware
from starlette.requests import HTTPConnection
from starlette.responses import PlainTextResponse, Response
from starlette.types import ASGIApp

from resources.config.loader import load_operations
from resources.config.settings import Role
from resources.errors import ConfigError
from resources.settings.environment import Environment

BEHIND_PROXY_VARIABLE = "_INGEST_BEHIND_PROXY"
"""By this, a command tells its servers of `--behind-proxy`."""
MAX_WRONG_PASSWORDS = 10
WRONG_PASSWORD_SECONDS = 600


class _RefusedError(AuthenticationError):
    def __init__(self, status: int, message: str) -> None:
        headers = {"WWW-Authenticate": 'Basic realm="supplier-ingestion", charset="UTF-8"'} if status == 401 else {}
        self.response = PlainTextResponse(message, status, headers)


def guard(app: ASGIApp, environment: Environment, role: Role, open_paths: Collection[str] = ()) -> ASGIApp:
    """Lets in `role`, and operators. On `open_paths`, `request.user.is_authenticated` tells who had the right.

    The one scope in `request.auth` is the user's role.
    """

    def refuse(connection: HTTPConnection, error: AuthenticationError) -> Response:
        assert isinstance(error, _RefusedError)
        return error.response

    return AuthenticationMiddleware(app, _Gate(environment, role, open_paths), refuse)


def check_address(host: str, environment: Environment) -> None:
    if not (is_loopback(host) or load_operations(environment).settings.web.users or _is_behind_proxy()):
        raise ConfigError(
            f"On {host}, anyone who reaches this machine could read prices and launch runs. Add `web.users` to "
            f"{environment.config_path}, or pass --behind-proxy if a proxy in front does the login."
        )


def is_loopback(host: str | None) -> bool:
    with suppress(ValueError):
        return host == "localhost" or ipaddress.ip_address(host or "").is_loopback
    return False


def _is_behind_proxy() -> bool:
    return bool(os.environ.get(BEHIND_PROXY_VARIABLE))


class _Tries:
    """Limits the guessing of each user's password. Only users have entries, so strangers cannot make it grow."""

    def __init__(self) -> None:
        self._wrong: dict[tuple[str, str | None], dict[int, float]] = {}
        """When each wrong password first came. A browser that repeats an old one has guessed once."""
        self._own_addresses: set[tuple[str, str | None]] = set()
        """Those from which a user has logged in count apart, so a guesser elsewhere does not lock the user out."""

    def check(self, name: str, address: str | None, password: str, right_password: str) -> bool:
        key = (name, address) if (name, address) in self._own_addresses else (name, None)
        since = monotonic() - WRONG_PASSWORD_SECONDS
        wrong = self._wrong[key] = {each: at for each, at in self._wrong.get(key, {}).items() if at > since}
        if len(wrong) >= MAX_WRONG_PASSWORDS:
            raise _RefusedError(429, f"Too many wrong passwords. Try again in {WRONG_PASSWORD_SECONDS // 60} minutes.")
        if is_right := secrets.compare_digest(password.encode(), right_password.encode()):
            self._own_addresses.add((name, address))
        else:
            wrong.setdefault(hash(password), monotonic())
        return is_right


class _Gate(AuthenticationBackend):
    """It follows the config and `.env` as they are edited, and goes by the last good ones while they have a mistake."""

    def __init__(self, environment: Environment, role: Role, open_paths: Collection[str]) -> None:
        self._role = role
        self._open_paths = open_paths
        self._tries = _Tries()
        self._files = (environment.config_path, environment.config_path.with_name(".env"))
        self._state = self._identify_files()
        self._operations = load_operations(environment)

    async def authenticate(self, conn: HTTPConnection) -> tuple[AuthCredentials, BaseUser] | None:
        if self._state != (state := self._identify_files()):
            self._state = state
            with suppress(ConfigError):
                self._operations = load_operations(Environment.load(self._files[0]))
        self._check_site(conn)
        if not self._operations.settings.web.users:
            self._check_is_local(conn)
            return AuthCredentials(["operator"]), SimpleUser("")
        name = self._identify_user(conn)
        if name is None:
            if conn.scope["path"] in self._open_paths:
                return None
            raise _RefusedError(401, "Log in as one of `web.users`.")
        if (role := self._operations.settings.web.users[name].role) not in (self._role, "operator"):
            raise _RefusedError(403, "Only an operator may use Dagster's UI. Ask for `role: operator` in `web.users`.")
        return AuthCredentials([role]), SimpleUser(name)

    def _identify_files(self) -> list[int | None]:
        return [file.stat().st_ctime_ns if file.exists() else None for file in self._files]

    def _identify_user(self, connection: HTTPConnection) -> str | None:
        scheme, _, token = connection.headers.get("Authorization", "").partition(" ")
        with suppress(ValueError):
            name, _, password = base64.b64decode(token).decode().partition(":")
            user = self._operations.settings.web.users.get(name)
            is_set = f"web.users.{name}.password" not in self._operations.unset_variables
            if scheme.lower() == "basic" and user and is_set:
                address = connection.client.host if connection.client else None
                return name if self._tries.check(name, address, password, user.password) else None
        return None

    def _list_own_urls(self) -> list[str]:
        return list(filter(None, (self._operations.ui_url, self._operations.status_url)))

    def _check_is_local(self, connection: HTTPConnection) -> None:
        """Another site can point its own name at 127.0.0.1, and then only `Host` gives it away."""
        if _is_behind_proxy():
            return
        if not is_loopback(connection.scope["server"][0]):
            raise _RefusedError(403, "The config has no `web.users`, so only this machine is served.")
        host = _parse_host(f"//{connection.headers.get('Host', '')}")
        if not (is_loopback(host) or host in map(_parse_host, self._list_own_urls())):
            raise _RefusedError(400, "That is not this server's name. If it is, give it in `ui_url` or `status_url`.")

    def _check_site(self, connection: HTTPConnection) -> None:
        """A browser sends its user's login with what another site asks for too. Such a site may only link to us."""
        headers = connection.headers
        if site := headers.get("Sec-Fetch-Site"):
            is_link = connection.scope.get("method") == "GET" and headers.get("Sec-Fetch-Dest") == "document"
            is_ours = site in ("same-origin", "none") or is_link
        else:
            ours = [headers.get("Host"), *(urlsplit(url).netloc for url in self._list_own_urls())]
            is_ours = "Origin" not in headers or headers["Origin"].partition("://")[2] in ours
        # Dagster would run it, and over plain HTTP an image's request does not say which site it comes from.
        is_mutation = "mutation" in connection.query_params.get("query", "")
        if is_mutation or not is_ours:
            raise _RefusedError(403, "This may have come from another site, so it is refused. Send mutations as JSON.")


def _parse_host(url: str) -> str | None:
    with suppress(ValueError):
        return urlsplit(url).hostname or ""
    return None
