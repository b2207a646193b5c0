"""Transactions that overlap, and commit in any order, while a reader follows the feed."""

import random
import threading
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from decimal import Decimal

import pytest
from ingestion_assets.sweeps.encoding import prepare_rows
from ingestion_assets.sweeps.storage.tables import Leaver, Tables, find_rows
from sqlalchemy import text

from ingestion_assets.sweeps.storage.entities import ENTITIES_BY_KIND, PRICE, PRODUCT
from ingestion_assets.sweeps.storage.ledger import Ledger
from resources.settings.source import Partition
from resources.sources.rows import Price, Product, Stock
from tests.support.mirror import Mirror, summarize

PARTITIONS = [Partition("acme", kind, credential) for kind in ENTITIES_BY_KIND for credential in ("main", "other")]


def make_row(entity, chance):
    sku, number = chance.choice("ABCDEFGH"), chance.randrange(3)
    if entity is PRODUCT:
        return Product(sku=sku, name=f"Name {number}", attributes={"colour": chance.choice([None, "red"])})
    if entity is PRICE:
        least = chance.choice([None, Decimal(1), Decimal(10)]) if sku < "E" else None
        return Price(sku=sku, price_type=chance.choice("xy"), amount=Decimal(number), min_quantity=least)
    return Stock(sku=sku, warehouse=chance.choice(["", "msk"]), quantity=Decimal(number))


def write_something(lock, chance):
    """Adds, changes, closes or brings back a few rows, as a page does."""
    entity = chance.choice(ENTITIES_BY_KIND[lock.partition.kind])
    sweep_id = lock.connection.scalar(text("SELECT txid_current()"))  # Each transaction is a sweep of its own.
    tables = Tables(lock, sweep_id, Counter())
    rows = [make_row(entity, chance) for _ in range(chance.randint(1, 4))]
    sent = {row.key: row for row in prepare_rows(rows)}
    stored = {key: found[0] for key, found in find_rows(lock, entity, {row.sku for row in rows}).items()}
    if chance.random() < 0.3:
        tables.close(entity, [Leaver(key, row_id) for key, row_id in stored.items() if chance.random() < 0.6])
    else:
        tables.insert(entity, [row for key, row in sent.items() if key not in stored])
        tables.update(entity, {stored[key]: row for key, row in sent.items() if key in stored})


@pytest.mark.parametrize("seed", range(6))
def test_replay_rebuilds_the_views_after_every_commit(project, seed):
    chance, mirror = random.Random(seed), Mirror(project)
    with ExitStack() as stack:
        locks = [stack.enter_context(project.cursors.lock(partition, "test")) for partition in PARTITIONS]
        for _ in range(150):
            lock, step = chance.choice(locks), chance.random()
            if step < 0.65:
                write_something(lock, chance)
            elif step < 0.7:
                lock.connection.rollback()
            else:
                lock.connection.commit()
                mirror.catch_up()

    assert {change["action"] for change in mirror.received} == {"added", "changed", "removed"}
    assert Mirror(project).catch_up() == mirror.received
    assert project.sql("SELECT FROM change_draft UNION ALL SELECT FROM change_work") == []


@pytest.mark.slow
def test_replay_rebuilds_the_views_while_writers_commit_at_once(project):
    def write(partition):
        chance = random.Random(str(partition))
        with project.cursors.lock(partition, "test") as lock:
            for _ in range(60):
                with lock.transaction():
                    write_something(lock, chance)

    mirror = Mirror(project)
    with ThreadPoolExecutor(len(PARTITIONS)) as pool:
        writers = [pool.submit(write, partition) for partition in PARTITIONS]
        while not all(writer.done() for writer in writers):
            mirror.catch_up()
    assert [writer.result() for writer in writers] == [None] * len(PARTITIONS)
    mirror.catch_up()

    assert Mirror(project).catch_up() == mirror.received


def test_page_that_began_first_and_commits_last_is_not_missed(project, supplier, monkeypatch):
    project.declare("slow")
    supplier.serve(["A"])
    is_written, may_commit, record_page = threading.Event(), threading.Event(), Ledger.record_page

    def record_and_wait(*arguments, **page):
        sweep = record_page(*arguments, **page)
        if not is_written.is_set():
            is_written.set()
            assert may_commit.wait(60)
        return sweep

    monkeypatch.setattr(Ledger, "record_page", record_and_wait)
    mirror = Mirror(project)
    with ThreadPoolExecutor(1) as pool:
        slow = pool.submit(project.sweep, source="slow")
        assert is_written.wait(60)
        project.sweep()
        (first,) = mirror.catch_up()
        may_commit.set()
        slow.result()
    (second,) = mirror.catch_up()

    assert summarize([first, second], "source") == [
        ("product", "added", "A", "acme"),
        ("product", "added", "A", "slow"),
    ]
    assert second["changed_at"] < first["changed_at"], "A reader that went by the time would have missed it."
