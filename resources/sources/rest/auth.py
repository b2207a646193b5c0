"""The kinds of `auth` that a `rest` source can declare."""

from collections.abc import Callable
from typing import Any, Protocol
from urllib.parse import quote_plus

import httpx

from resources.formats.expressions import pick
from resources.http.auth import Auth, Token, TokenAuth
from resources.settings.source import Credential
from resources.sources.rest.settings import AuthSettings, HeaderAuthSettings, LoginAuthSettings, OAuth2Settings

SignIn = Callable[..., Any]


class SignsIn(Protocol):
    """The settings of a `rest` source, or of a `file` source."""

    @property
    def auth(self) -> AuthSettings: ...

    @property
    def headers(self) -> dict[str, str]: ...


def build_rest_auth(settings: SignsIn, credential: Credential, sign_in: SignIn) -> Auth | TokenAuth:
    auth = settings.auth

    def add_headers(own: Auth) -> Auth:
        return Auth(headers={**settings.headers, **own.headers}, params=own.params)

    match auth:
        case LoginAuthSettings():
            fields = {
                auth.login_field: credential.require("login"),
                auth.password_field: credential.require("password"),
            }
            return TokenAuth(
                sign_in=lambda: _log_in(auth, fields, add_headers(Auth()), sign_in),
                present=lambda token: add_headers(_present(token, auth.header, auth.param)),
                rejected_with=(401, 403),
            )
        case OAuth2Settings():
            client = (credential.require("client_id"), credential.require("client_secret"))
            return TokenAuth(
                sign_in=lambda: _get_oauth2_token(auth, client, credential, sign_in),
                present=lambda token: add_headers(_present(token, auth.header)),
            )
        case HeaderAuthSettings():
            header, param = (auth.name, None) if auth.type == "header" else (None, auth.name)
            return add_headers(_present(credential.require("token"), header, param))
    if auth.type == "basic":
        return add_headers(Auth.basic(credential.require("login"), credential.require("password")))
    return add_headers(_present(credential.require("token")) if auth.type == "bearer" else Auth())


def _present(token: str, header: str | None = None, param: str | None = None) -> Auth:
    if param:
        return Auth(params={param: token})
    return Auth(headers={header: token} if header else {"Authorization": f"Bearer {token}"})


def _log_in(settings: LoginAuthSettings, fields: dict[str, str], auth: Auth, sign_in: SignIn) -> Token:
    place = {"json": "json", "form": "form", "query": "params"}[settings.send_as]
    document = sign_in(settings.path, auth=auth, **{place: fields})
    lifetime = pick(document, settings.expires_in) if settings.expires_in else None
    return Token.read(pick(document, settings.token), settings.token, lifetime)


def _get_oauth2_token(
    settings: OAuth2Settings, client: tuple[str, str], credential: Credential, sign_in: SignIn
) -> Token:
    form = {"grant_type": "client_credentials", **({"scope": settings.scope} if settings.scope else {})}
    auth = Auth()
    if settings.send_as == "basic":
        auth = Auth.basic(*map(quote_plus, client))
        credential.secrets.add("basic", auth.headers["Authorization"].removeprefix("Basic "))
    else:
        form |= {"client_id": client[0], "client_secret": client[1]}
    target = httpx.URL(settings.token_url) if "://" in settings.token_url else settings.token_url
    document = sign_in(target, form=form, auth=auth)
    return Token.read(pick(document, "access_token"), "access_token", pick(document, "expires_in"))
