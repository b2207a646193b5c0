"""Puts a credential on a request."""

from base64 import b64encode
from collections.abc import Mapping
from dataclasses import dataclass, field

from resources.config.rest import AuthSettings
from resources.config.source import Credential


@dataclass(frozen=True)
class Auth:
    """What every request to the supplier's own origin carries."""

    headers: Mapping[str, str] = field(default_factory=dict, repr=False)
    params: Mapping[str, str] = field(default_factory=dict, repr=False)


def build_basic_auth(credential: Credential) -> Auth:
    pair = f"{credential.require('login')}:{credential.require('password')}"
    return Auth(headers={"Authorization": f"Basic {b64encode(pair.encode()).decode()}"})


def build_auth(settings: AuthSettings, credential: Credential) -> Auth:
    match settings.type:
        case "none":
            return Auth()
        case "basic":
            return build_basic_auth(credential)
        case "bearer":
            return Auth(headers={"Authorization": f"Bearer {credential.require('token')}"})
        case "header":
            return Auth(headers={str(settings.name): credential.require("token")})
        case "query":
            return Auth(params={str(settings.name): credential.require("token")})
