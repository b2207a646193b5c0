"""Stores what the registry says of the goods, for the codes of one batch."""

from typing import Any

import msgspec
from sqlalchemy import Connection

from ingestion_assets.marking.checking.memo import Code
from ingestion_assets.marking.importing.canonical import canonicalize_if_known
from resources.database.queries import query
from resources.registry.goods import Facts, Goods
from resources.registry.settings import CodeRules


class Descriptions:
    """The facts that may differ from those that are stored."""

    def __init__(self, rules: CodeRules) -> None:
        self._rules = rules
        self._goods: dict[int, Goods] = {}
        self._rows: list[dict[str, Any]] = []

    def add(self, code: Code, facts: Facts) -> None:
        if facts.digest == code.facts_digest:
            return
        goods = facts.goods
        if goods:
            self._goods[goods.goods_id] = goods
        if code.compared or facts.expires_at or facts.contents:  # Otherwise its first state says it all.
            self._rows.append(
                {
                    "code_id": code.code_id,
                    "goods_id": goods and goods.goods_id,
                    "expires_at": facts.expires_at,
                    "contents": list_contents(facts, self._rules) or None,
                }
            )

    def save(self, connection: Connection) -> None:
        """Call once the codes' new states are stored."""
        if self._goods:
            goods = msgspec.json.encode(list(self._goods.values())).decode()
            connection.execute(query("marking/add_goods"), {"goods": goods})
        if self._rows:
            connection.execute(query("marking/save_facts"), {"facts": msgspec.json.encode(self._rows).decode()})


def list_contents(facts: Facts, rules: CodeRules) -> list[str]:
    """Spelt as they would be if they were imported. The registry may give a pack with its price, or brackets."""
    return sorted({canonicalize_if_known(text, rules) or text for text in facts.contents})
