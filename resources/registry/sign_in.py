"""Gets a token for the registry: from the user's gateway, or by having the user's command sign a challenge."""

import json
import re
import subprocess
import tempfile
import time
from base64 import urlsafe_b64decode
from contextlib import suppress
from datetime import datetime, tzinfo
from pathlib import Path
from typing import Any
from zoneinfo import ZoneInfo

import httpx

from resources.cursors.dates import parse_date
from resources.errors import SignInError, SupplierError
from resources.formats.expressions import pick
from resources.http.auth import Auth, Token
from resources.http.client import HttpClient
from resources.redaction import Secrets, shorten
from resources.registry.settings import GatewaySettings, Marking, SignerSettings

LONGEST_LIFETIME_SECONDS = 10 * 3600
SIGNER_TIMEOUT_SECONDS = 120


def ask_gateway(http: HttpClient, settings: GatewaySettings, marking: Marking) -> Token:
    basic = Auth.basic(settings.login, settings.password) if settings.login else Auth()
    auth = Auth(headers={**settings.headers, **basic.headers})
    document = http.sign_in(
        httpx.URL(settings.url), settings.params, method=settings.method.upper(), json=settings.body, auth=auth
    )
    timezone = ZoneInfo(settings.timezone) if settings.timezone else marking.timezone
    lifetime = _find_lifetime(pick(document, settings.valid_to_field), timezone)
    return Token.read(pick(document, settings.token_field), settings.token_field, lifetime)


def answer_challenge(http: HttpClient, settings: SignerSettings, marking: Marking, secrets: Secrets) -> Token:
    challenge = http.sign_in("auth/key", method="GET")
    uuid, data = pick(challenge, "uuid"), pick(challenge, "data")
    if not (isinstance(uuid, str) and isinstance(data, str)):
        raise SupplierError("The registry's challenge has no `uuid` and `data`. Check marking.base_url.")
    body: dict[str, Any] = {"uuid": uuid, "data": _sign(settings.command, data, marking.config_path.parent, secrets)}
    body |= {"unitedToken": True} if settings.token_kind == "uuid" else {}
    body |= {"inn": settings.inn} if settings.inn else {}
    document = http.sign_in("auth/simpleSignIn", json=body)
    token = pick(document, "uuidToken") or pick(document, "token")
    return Token.read(
        token, "uuidToken", _find_lifetime(pick(document, "expireDate") or _read_jwt_expiry(token), marking.timezone)
    )


def _sign(command: list[str], data: str, folder: Path, secrets: Secrets) -> str:
    """The challenge goes in a file or on standard input, never into the command line, and there is no shell."""
    with tempfile.TemporaryDirectory() as scratch:
        challenge, signature = Path(scratch) / "challenge", Path(scratch) / "signature"
        challenge.write_bytes(data.encode())
        arguments = [part.replace("{in}", str(challenge)).replace("{out}", str(signature)) for part in command]
        problem = None
        try:
            done = subprocess.run(
                arguments, input=data.encode(), capture_output=True, cwd=folder, timeout=SIGNER_TIMEOUT_SECONDS
            )
        except OSError as error:
            problem = f"cannot be run: {error.strerror}"
        except subprocess.TimeoutExpired:
            problem = f"did not finish in {SIGNER_TIMEOUT_SECONDS} s. Is it waiting for a PIN?"
        else:
            output = "".join(
                (signature.read_bytes() if signature.exists() else done.stdout).decode(errors="replace").split()
            )
            if done.returncode:
                problem = (
                    f"exited with {done.returncode}: {shorten(secrets.conceal(done.stderr.decode(errors='replace')))}"
                )
            elif not re.fullmatch(r"[A-Za-z0-9+/]+=*", output):
                problem = "gave no base64. It must write an attached CMS signature, in base64 with no header"
    if problem:
        raise SignInError(f"The signer {secrets.conceal(command[0])} {problem}. Check marking.auth.command.")
    return output


def _find_lifetime(expiry: Any, timezone: tzinfo) -> int:
    """An expiry that is unreadable or already past counts as the longest: a 401 then renews the token."""
    text, expires_at = str(expiry).strip(), 0.0
    with suppress(ValueError):
        if text.isdecimal():
            expires_at = int(text) / (1000 if len(text) > 11 else 1)
        elif re.match(r"\d\d\.\d\d\.\d{4}", text):
            expires_at = datetime.strptime(text, "%d.%m.%Y %H:%M:%S").replace(tzinfo=timezone).timestamp()
        else:
            expires_at = parse_date(text, timezone).timestamp()
    seconds = int(expires_at - time.time())
    return seconds if 0 < seconds < LONGEST_LIFETIME_SECONDS else LONGEST_LIFETIME_SECONDS


def _read_jwt_expiry(token: Any) -> Any:
    with suppress(IndexError, ValueError):
        return pick(json.loads(urlsafe_b64decode(str(token).split(".")[1] + "==")), "exp")
    return None
