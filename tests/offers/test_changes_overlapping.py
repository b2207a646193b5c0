"""Transactions that overlap, and commit in any order, while a reader follows the feed."""

import random
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from decimal import Decimal

import numpy as np
import pytest

from ingestion_assets.sweeps.records import sort_rows
from ingestion_assets.sweeps.storage.entities import ENTITIES_BY_KIND, PRICE, PRODUCT
from ingestion_assets.sweeps.storage.publisher import Batch
from ingestion_assets.sweeps.storage.stage import SeenRows, land_rows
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
    """Adds, changes, closes or brings back a few rows. The feed is yet to be told."""
    entity, batch = chance.choice(ENTITIES_BY_KIND[lock.partition.kind]), Batch(lock.connection)
    rows = [make_row(entity, chance) for _ in range(chance.randint(1, 4))]
    if chance.random() < 0.3:
        stored = batch.list_rows(lock, entity, {row.sku for row in rows})
        batch.withdraw(lock, entity, [row.id for row in stored if chance.random() < 0.6], "removed")
    else:
        land_rows(lock, *sort_rows([rows]), np.ones(1, int), page=0, listing=0, last_wins=True, is_a_share=False)
        batch.take_landed(lock, 0, None, SeenRows())
    batch.write(lock, None)
    return batch


@pytest.mark.parametrize("seed", range(6))
def test_replay_rebuilds_the_views_after_every_commit(project, seed):
    chance, mirror = random.Random(seed), Mirror(project)
    with ExitStack() as stack:
        locks = [stack.enter_context(project.cursors.lock(partition, "test")) for partition in PARTITIONS]
        batches = {}
        for _ in range(200):
            lock = chance.choice(locks)
            if (batch := batches.pop(lock.partition, None)) is None:
                batches[lock.partition] = write_something(lock, chance)
            elif chance.random() < 0.1:
                lock.connection.rollback()
            else:
                batch.tell_feed()
                lock.connection.commit()
                mirror.catch_up()

    assert {change["action"] for change in mirror.received} == {"added", "changed", "removed"}
    assert Mirror(project).catch_up() == mirror.received


@pytest.mark.slow
def test_replay_rebuilds_the_views_while_writers_commit_at_once(project):
    def write(partition):
        chance = random.Random(str(partition))
        with project.cursors.lock(partition, "test") as lock:
            for _ in range(60):
                with lock.transaction():
                    write_something(lock, chance).tell_feed()

    mirror = Mirror(project)
    with ThreadPoolExecutor(len(PARTITIONS)) as pool:
        writers = [pool.submit(write, partition) for partition in PARTITIONS]
        while not all(writer.done() for writer in writers):
            mirror.catch_up()
    assert [writer.result() for writer in writers] == [None] * len(PARTITIONS)
    mirror.catch_up()

    assert Mirror(project).catch_up() == mirror.received


def test_batch_that_began_first_and_commits_last_is_not_missed(project, supplier, monkeypatch):
    project.declare("slow")
    supplier.serve(["A"])
    is_written, may_commit, tell_feed = threading.Event(), threading.Event(), Batch.tell_feed

    def wait_and_tell(batch):
        if not is_written.is_set():
            is_written.set()
            assert may_commit.wait(60)
        tell_feed(batch)

    monkeypatch.setattr(Batch, "tell_feed", wait_and_tell)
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
