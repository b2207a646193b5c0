"""A code that can be read in two ways is imported whole, and replaced if the registry knows only the shorter one."""

from collections.abc import Callable, Iterable, Mapping

from sqlalchemy import Connection, Engine

from ingestion_assets.marking.codes import list_other_readings
from ingestion_assets.marking.queue import add_codes, compact_tally, delete_codes, look_up_codes, resume_codes
from resources.database.queries import query
from resources.registry.answers import Answers, is_found
from resources.registry.client import RegistryClient
from resources.registry.settings import CodeRules


def find_readings(
    registry: RegistryClient,
    rules: CodeRules,
    unknown: Iterable[str],
    list_readings: Callable[[str, CodeRules], list[str]] = list_other_readings,
) -> dict[str, str]:
    """For codes that the registry does not know, the other readings that it does."""
    others = [(cis, other) for cis in unknown for other in list_readings(cis, rules)]
    answers: Answers = {}
    for start in range(0, len(others), rules.batch_size):
        answers |= registry.look_up({other: None for _, other in others[start : start + rules.batch_size]})
    return {cis: other for cis, other in others if is_found(answers.get(other))}


def replace_codes(engine: Engine, rules: CodeRules, readings: Mapping[str, str]) -> None:
    """The right readings take the wrong ones' places in every import, past and future. Importers wait for it."""
    with engine.begin() as connection:
        connection.execute(query("imports/lock"))
        stored = zip(readings, look_up_codes(connection, list(readings)).code_ids, strict=True)
        if not (wrong := {cis: code_id for cis, code_id in stored if code_id}):
            return
        right = sorted({readings[cis] for cis in wrong})
        added = add_codes(connection, right, rules.batch_size, expect_all_new=False)
        right_ids = dict(zip(right, added.code_ids, strict=True))
        values = {
            "wrong": list(wrong),
            "right": [readings[cis] for cis in wrong],
            "wrong_ids": list(wrong.values()),
            "right_ids": [right_ids[readings[cis]] for cis in wrong],
        }
        connection.execute(query("imports/replace_codes"), values)
        delete_codes(connection, list(wrong.values()))
        if added.untracked:
            resume_codes(connection, added.untracked)
    compact_tally(engine)


def recall_readings(connection: Connection, rules: CodeRules, codes: Iterable[str]) -> dict[str, str]:
    """For those of the codes that have been replaced, what with."""
    if not connection.scalar(query("imports/has_readings")):
        return {}
    doubtful = [cis for cis in codes if list_other_readings(cis, rules)]
    return dict(connection.execute(query("imports/list_readings"), {"codes": doubtful}).tuples().all())
