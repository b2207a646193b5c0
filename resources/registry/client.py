"""Asks the registry about codes. All workers, in all processes, share its token row and its request budget."""

import random
from collections.abc import Mapping

from sqlalchemy import Engine

from resources.database.budget import HostBudget
from resources.database.tokens import AccountTokens
from resources.errors import RequestRefusedError, SignInError, SupplierUnavailableError
from resources.escapes import unescape_letters
from resources.halving import ask_in_halves
from resources.http.auth import Auth, TokenAuth
from resources.http.dialect import Dialect
from resources.redaction import Secrets
from resources.registry.answers import Answers, ServerFault, read_answers
from resources.registry.items import ItemClient
from resources.registry.settings import GatewaySettings, GivenTokenSettings, Marking, SignerSettings
from resources.registry.sign_in import answer_challenge, ask_gateway

# Isolating one code among a thousand takes 11 refusals. Many more in a row, and the codes are not the cause.
MAX_REFUSALS_IN_A_ROW = 40
_PROBE_CODE = "0102000000000015215ProbeOnly000"  # Well formed, and nobody's.
_FEW_CODES = 10


class RegistryClient:
    def __init__(self, marking: Marking, engine: Engine) -> None:
        marking.require_variables()
        self._marking = marking
        self._settings = settings = marking.settings
        self.secrets = Secrets(marking.secret_variables)
        self._http = ItemClient(
            settings,
            auth=self._build_auth(),
            dialect=Dialect(answer_statuses=(404,)),  # When none of the codes is found.
            secrets=self.secrets,
            budget=HostBudget(engine, settings.host, settings.rate_rps),
            tokens=AccountTokens(engine, ("(marking)", "default"), settings, settings.auth.model_dump()),
        )

    def close(self) -> None:
        self._http.close()

    def probe(self) -> None:
        answers = self._ask({_PROBE_CODE: None})
        if not answers:
            raise SupplierUnavailableError("The registry answers with no items.")
        _refuse_faults(answers)

    def look_up(self, digests: Mapping[str, bytes | None], *, have_failed: bool = False) -> Answers:
        """Takes the codes, each with its last `State.digest` if there is one.

        Raises if the fault is the registry's, so that no code is blamed for an outage.
        Codes that `have_failed` before were set apart for that, so it proves no outage if they all fail again.
        """
        answers = self._ask_in_halves(digests)
        if all(isinstance(answer, str) for answer in answers.values()):
            is_many = len(digests) > _FEW_CODES
            if is_many and not have_failed:
                _refuse_faults(answers)
            if is_many or any(isinstance(answer, ServerFault) for answer in answers.values()):
                self.probe()
        return answers

    def _ask_in_halves(self, digests: Mapping[str, bytes | None]) -> Answers:
        """A batch that the registry refuses is halved until the codes that it refuses stand alone."""
        reasons: list[str] = []  # Of the refusals since the last answer.

        def ask(part: list[str]) -> Answers | None:
            if len(reasons) >= MAX_REFUSALS_IN_A_ROW:
                return dict.fromkeys(part, reasons[-1])
            try:
                found = self._ask(digests if len(part) == len(digests) else {code: digests[code] for code in part})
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

    def _ask(self, digests: Mapping[str, bytes | None]) -> Answers:
        params = {"pg": self._settings.pg} if self._settings.pg else None
        try:
            reply = self._http.request("cises/info", params, method="POST", json=list(digests), records="@")
        except RequestRefusedError as refusal:
            if refusal.status != 401:
                raise
            raise SignInError(
                f"The registry rejects the token: {refusal.body}. Check marking.auth; a token lives 10 hours at most."
            ) from None
        answers = read_answers(reply.records, digests)
        if reply.status == 404 and not answers:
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
                return TokenAuth(sign_in=lambda: ask_gateway(self._http, auth, self._marking), present=present)
            case SignerSettings():
                return TokenAuth(
                    sign_in=lambda: answer_challenge(self._http, auth, self._marking, self.secrets),
                    present=present,
                )


def _refuse_faults(answers: Answers) -> None:
    if answers and all(isinstance(answer, ServerFault) for answer in answers.values()):
        raise SupplierUnavailableError(f"Every item of the reply is a server error. {next(iter(answers.values()))}.")
