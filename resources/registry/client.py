"""Asks the registry about codes. All workers, in all processes, share its token row and its request budget.

The token comes from the user's gateway, or from having the user's command sign a challenge.
"""

import json
import random
import re
import subprocess
import tempfile
import time
from base64 import urlsafe_b64decode
from collections.abc import Mapping
from contextlib import suppress
from datetime import datetime, tzinfo
from pathlib import Path
from typing import Any
from zoneinfo import ZoneInfo

import httpx
from sqlalchemy import Engine

from resources.database.budget import HostBudget
from resources.database.tokens import AccountTokens
from resources.errors import RequestRefusedError, SignInError, SupplierError, SupplierUnavailableError
from resources.formats.dates import parse_date
from resources.formats.expressions import pick
from resources.http.auth import Auth, Token, TokenAuth
from resources.http.client import HttpClient
from resources.http.replies import Dialect
from resources.redaction import Secrets, find_typed_keys, shorten
from resources.registry.answers import Answers, ServerFault, is_found, read_answers, read_items
from resources.registry.settings import GatewaySettings, GivenTokenSettings, Marking, SignerSettings
from resources.retries import ask_in_halves
from resources.text import unescape_letters

_LONGEST_LIFETIME_SECONDS = 10 * 3600
_SIGNER_TIMEOUT_SECONDS = 120

# Isolating one code among a thousand takes 11 refusals. Many more in a row, and the codes are not the cause.
_MAX_REFUSALS_IN_A_ROW = 40
_PROBE_CODE = "0102000000000015215ProbeOnly000"  # Well formed, and nobody's.
_FEW_CODES = 10


class RegistryClient:
    def __init__(self, marking: Marking, engine: Engine) -> None:
        marking.require_variables()
        self._marking = marking
        self._settings = settings = marking.settings
        known = dict(marking.secret_variables)
        self.secrets = Secrets(known | find_typed_keys(settings.auth.model_dump(), known.values()))
        self._http = HttpClient(
            settings,
            auth=self._build_auth(),
            dialect=Dialect(),
            secrets=self.secrets,
            budget=HostBudget(engine, settings.host, settings.rate_rps),
            tokens=AccountTokens(engine, ("(marking)", "default"), settings, settings.auth.model_dump()),
        )

    def close(self) -> None:
        self._http.close()

    def probe(self) -> None:
        """Raises unless the registry gives a real answer about a code that is surely harmless."""
        answer = self._ask({_PROBE_CODE: None}, self._settings.pg).get(_PROBE_CODE)
        if answer is None:
            raise SupplierUnavailableError("The registry answers with no items.")
        _refuse_faults({_PROBE_CODE: answer})
        if isinstance(answer, str):
            raise SupplierUnavailableError(f"The registry gives no code a status. {answer}.")

    def look_up(self, digests: Mapping[str, bytes | None], *, have_failed: bool = False) -> Answers:
        """Takes the codes, each with its last `State.digest` if there is one.

        Raises if the fault is the registry's, so that no code is blamed for an outage.
        Codes that `have_failed` before were set apart for that, so it proves no outage if they all fail again.
        """
        answers = self._ask_in_halves(digests)
        if digests and all(isinstance(answer, str) for answer in answers.values()):
            if len(digests) > _FEW_CODES and not have_failed:
                _refuse_faults(answers)
            self.probe()
        return answers

    def finds_in_another_group(self, codes: list[str]) -> bool:
        """Whether it is only `pg` that hides these codes, as far as a few of them tell."""
        if not self._settings.pg:
            return False
        try:
            return any(map(is_found, self._ask(dict.fromkeys(codes[:_FEW_CODES]), None).values()))
        except RequestRefusedError:  # It may insist on a group.
            return False

    def _ask_in_halves(self, digests: Mapping[str, bytes | None]) -> Answers:
        """A batch that the registry refuses is halved until the codes that it refuses stand alone."""
        reasons: list[str] = []  # Of the refusals since the last answer.

        def ask(part: list[str]) -> Answers | None:
            if len(reasons) >= _MAX_REFUSALS_IN_A_ROW:
                return dict.fromkeys(part, reasons[-1])
            try:
                asked = digests if len(part) == len(digests) else {code: digests[code] for code in part}
                found = self._ask(asked, self._settings.pg)
            except (RequestRefusedError, SupplierUnavailableError) as error:
                if not self._is_about_the_codes(error):
                    raise
                body = unescape_letters(getattr(error, "body", ""))
                reasons.append(f"The registry answered {error.status}: {body or '(no reason)'}")
                random.shuffle(part)  # Bad codes often come side by side.
                return None
            reasons.clear()
            return found

        codes, size = list(digests), self._settings.batch_size
        answers: Answers = {}
        for start in range(0, len(codes), size):
            for part, found in ask_in_halves(codes[start : start + size], ask):
                answers |= dict.fromkeys(part, reasons[-1]) if found is None else found
        return answers

    def _is_about_the_codes(self, error: RequestRefusedError | SupplierUnavailableError) -> bool:
        if isinstance(error, RequestRefusedError):
            # 403 with items is about their product group. Without, it is about us.
            return error.status in (400, 413, 422) or (error.status == 403 and error.body.startswith("["))
        if error.status == 500:  # A code can crash the server too, and then it still answers about others.
            self.probe()
        return error.status == 500

    def _ask(self, digests: Mapping[str, bytes | None], group: str | None) -> Answers:
        url = self._http.build_url("cises/info", {"pg": group} if group else None)
        try:  # The status is 404 when none of the codes is found.
            status, items = self._http.send(url, read_items, method="POST", json=list(digests), answer_statuses=(404,))
        except RequestRefusedError as refusal:
            if refusal.status != 401:
                raise
            raise SignInError(
                f"The registry rejects the token: {refusal.body}. Check marking.auth; a token lives 10 hours at most."
            ) from None
        answers = read_answers(items, digests, self._marking.timezone)
        if status == 404 and not answers:
            raise SupplierUnavailableError(
                "The registry answered 404 with no item for any code. Check marking.base_url."
            )
        reasons = {code: answer for code, answer in answers.items() if isinstance(answer, str)}
        return answers | {code: type(reason)(self.secrets.conceal(reason)) for code, reason in reasons.items()}

    def _build_auth(self) -> Auth | TokenAuth:
        def present(token: str) -> Auth:
            return Auth(headers={"Authorization": f"Bearer {token}"})

        auth = self._settings.auth
        match auth:
            case GivenTokenSettings():
                self.secrets.add("token", auth.token)
                return present(auth.token)
            case GatewaySettings():
                if auth.login and auth.password:
                    self.secrets.add("password", auth.password)
                    self.secrets.add("basic", Auth.basic(auth.login, auth.password).headers["Authorization"].split()[1])
                return TokenAuth(sign_in=lambda: _ask_gateway(self._http, auth, self._marking), present=present)
            case SignerSettings():
                return TokenAuth(
                    sign_in=lambda: _answer_challenge(self._http, auth, self._marking, self.secrets),
                    present=present,
                )


def _refuse_faults(answers: Answers) -> None:
    if answers and all(isinstance(answer, ServerFault) for answer in answers.values()):
        raise SupplierUnavailableError(f"Every item of the reply is a server error. {next(iter(answers.values()))}.")


def _ask_gateway(http: HttpClient, settings: GatewaySettings, marking: Marking) -> Token:
    basic = Auth.basic(settings.login, settings.password) if settings.login else Auth()
    auth = Auth(headers={**settings.headers, **basic.headers})
    document = http.sign_in(
        httpx.URL(settings.url), settings.params, method=settings.method.upper(), json=settings.body, auth=auth
    )
    timezone = ZoneInfo(settings.timezone) if settings.timezone else marking.timezone
    lifetime = _find_lifetime(pick(document, settings.valid_to_field), timezone)
    return Token.read(pick(document, settings.token_field), settings.token_field, lifetime)


def _answer_challenge(http: HttpClient, settings: SignerSettings, marking: Marking, secrets: Secrets) -> Token:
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
                arguments, input=data.encode(), capture_output=True, cwd=folder, timeout=_SIGNER_TIMEOUT_SECONDS
            )
        except OSError as error:
            problem = f"cannot be run: {error.strerror}"
        except subprocess.TimeoutExpired:
            problem = f"did not finish in {_SIGNER_TIMEOUT_SECONDS} s. Is it waiting for a PIN?"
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
    return seconds if 0 < seconds < _LONGEST_LIFETIME_SECONDS else _LONGEST_LIFETIME_SECONDS


def _read_jwt_expiry(token: Any) -> Any:
    with suppress(IndexError, ValueError):
        return pick(json.loads(urlsafe_b64decode(str(token).split(".")[1] + "==")), "exp")
    return None
