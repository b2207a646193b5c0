"""A secret that was rejected is not sent again unasked, since repeated tries lock accounts."""

from sqlalchemy import Engine

from ingestion_assets.runs.accounts import Account
from ingestion_assets.runs.failures import Failure, read_failures
from resources.config.loaded import Config
from resources.config.loader import reload_config

NO_NEW_TRY = "It is not tried again until the secret changes or a person launches a run."


def is_rejected(engine: Engine, account: Account) -> bool:
    return _is_among(account, read_failures(engine))


def find_rejected(engine: Engine, loaded: Config) -> set[str]:
    """The subjects that no schedule or sensor may start: those whose secret is still the one that was rejected."""
    rejections = [failure for failure in read_failures(engine) if failure.seal]
    if not rejections:
        return set()
    config = reload_config(loaded)  # A run would read the secrets afresh, too.
    accounts = [Account.at_supplier(s, ref) for s in config.sources.values() for ref in s.settings.credentials]
    if config.marking:
        accounts.append(Account.at_registry(config.marking))
    return {subject for account in accounts if _is_among(account, rejections) for subject in account.subjects}


def _is_among(account: Account, failures: list[Failure]) -> bool:
    return any(f.seal and f.subject in account.subjects and account.matches(f.seal) for f in failures)
