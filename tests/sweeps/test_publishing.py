"""Whatever happens, and wherever a kill falls, the feed rebuilds the views and nothing is lost or doubled."""

import random
import threading
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from itertools import count

import pytest
from dagster import DagsterInstance
from sqlalchemy import event
from sqlalchemy.exc import DBAPIError

from ingestion_assets.sweeps.defs.sensors import end_if_stalled
from ingestion_assets.sweeps.status import read_statuses
from ingestion_assets.sweeps.storage.publisher import Batch
from resources.database.engine import open_database
from resources.errors import ConfigError, IngestError
from resources.settings.environment import Environment
from tests.support.files import declare_file
from tests.support.mirror import Mirror
from tests.support.project import wait_for
from tests.support.supplier import make_skus

PAGES = {"kind": "page_offset", "param": "page", "total": "total"}
TIERS = {"sku": "art", "price": "p", "min_quantity": "from", "quantity": "stock"}
COLUMNS = {"fields": {"sku": "Артикул", "price": "Цена", "quantity": "Остаток"}}
COUNTS = """SELECT records, added, changed, retired, duplicates, missing FROM sweeps
WHERE (kind, state) = ('commerce', 'complete') ORDER BY sweep_id"""
AS_OF = "SELECT sku, amount FROM price_history WHERE tstzrange(valid_from, valid_to) @> :at ORDER BY 1"


class Shop:
    """The same goods, from an API or from a file."""

    def __init__(self, project, is_file):
        self.project = project
        self.is_file = is_file
        project.declare(catalog={"cursor": PAGES}, commerce={"cursor": PAGES, "fields": TIERS, "price_records": "by"})

    def offer(self, goods):
        """A good is a name, a price and a quantity."""
        if self.is_file:
            lines = [
                "Артикул;Наименование;Цена;Остаток",
                *(";".join(map(str, [s, *good])) for s, good in goods.items()),
            ]
            return declare_file(self.project, "\n".join([*lines, ""]), commerce=COLUMNS)
        records = [
            {
                "art": sku,
                "title": name,
                "stock": stock,
                "by": [{"from": 10, "p": price}, {"from": price % 3, "p": price}],
            }
            for sku, (name, price, stock) in goods.items()
        ]
        return self.project.supplier.serve(records[:9], records[9:18], records[18:], total=len(records))


def make_goods(skus, price=500):
    return dict.fromkeys(skus, ("Lamp", price, 5))


def disturb(goods, chance):
    """A day's news, and perhaps a fault."""
    for sku in chance.sample(make_skus(34), 5):
        goods[sku] = (chance.choice(["Lamp", "Red lamp"]), chance.randint(500, 505), chance.choice([0, 5, 6]))
    del goods[chance.choice(list(goods))]
    match chance.choice(["none", "none", "prices", "stock", "names", "half"]):
        case "prices":
            return {sku: (name, price // 100, stock) for sku, (name, price, stock) in goods.items()}
        case "stock":
            return {sku: (name, price, 0) for sku, (name, price, _) in goods.items()}
        case "names":
            return {sku: ("Item", *rest) for sku, (_, *rest) in goods.items()}
        case "half":
            return dict(list(goods.items())[::2])
    return goods


@pytest.mark.slow
@pytest.mark.parametrize("is_file", [False, True])
@pytest.mark.parametrize("seed", range(2))
def test_feed_rebuilds_the_views_through_holds_approvals_and_undos(project, request, page_by_page, seed, is_file):
    chance = random.Random(f"{seed} {request.config.getoption('--seed')}")
    shop, mirror, goods, done = Shop(project, is_file), Mirror(project), make_goods(make_skus(30)), Counter()
    shown = {}
    for _ in range(request.config.getoption("--cases") or 45):
        step = chance.choice(["approve", "approve", "reject", "sweep"] if project.count_held() else ["sweep"])
        step = "undo" if shown and chance.random() < 0.2 else step
        if step == "sweep":
            shop.offer(disturb(goods, chance))
            with suppress(SystemExit):
                is_killed = chance.random() < 0.15
                project.sweep(chance.choice(["catalog", "commerce"]), on_page=lambda _, k=is_killed: k and exit())
        elif step == "undo":
            with suppress(ConfigError):
                project.undo()
            shown.clear()
        else:
            getattr(project, step)()
        done[step] += 1
        mirror.catch_up()
        if not any(project.cursor(kind) for kind in ("catalog", "commerce")):
            shown[project.column("SELECT now()")[0]] = project.sql("SELECT sku, amount FROM prices ORDER BY 1")
        assert {at: project.sql(AS_OF, at=at) for at in shown} == shown

    assert all(done[step] for step in ("sweep", "approve", "undo")), done
    assert Mirror(project).catch_up() == mirror.received


@contextmanager
def cutting_connection(project, statement_number):
    """PostgreSQL ends the session that has just run that statement, as it does when a process is killed."""
    numbers, cuts = count(1), []

    def cut(connection, *_):
        if next(numbers) == statement_number:
            cuts.append(connection.connection.driver_connection.info.backend_pid)
            project.sql("SELECT pg_terminate_backend(:pid, 10000)", pid=cuts[0])

    event.listen(project.engine, "after_cursor_execute", cut)
    try:
        yield cuts
    finally:
        event.remove(project.engine, "after_cursor_execute", cut)


@pytest.mark.slow
@pytest.mark.parametrize("work", ["approve", "reject", "undo"])
def test_repair_that_is_cut_off_after_any_statement_is_whole_or_not_begun(project, work):
    shop, mirror = Shop(project, is_file=True), Mirror(project)
    for goods in (make_goods(make_skus(30)), make_goods(make_skus(30, 2), 550 if work == "undo" else 5)):
        shop.offer(goods), project.sweep()
    before = project.dump()

    for statement_number in count(1):
        with cutting_connection(project, statement_number), suppress(IngestError, DBAPIError):
            getattr(project, work)()
        if project.dump() != before:
            break

    assert statement_number > 10
    assert (project.count_held(), len(mirror.catch_up())) == (0, {"approve": 130, "reject": 90, "undo": 170}[work])
    assert project.column("SELECT DISTINCT amount FROM prices") == [5 if work == "approve" else 500]


@pytest.mark.slow
@pytest.mark.parametrize("is_file", [False, True])
def test_sweep_that_is_cut_off_anywhere_ends_as_a_calm_one(project, make_database, page_by_page, is_file):
    shop, outcomes, cuts = Shop(project, is_file), [], []
    while len(outcomes) < 2 or cuts:
        make_database()
        with open_database(Environment.load()) as engine:
            project.use(engine)
            shop.offer(make_goods(make_skus(30))), project.sweep("commerce")
            shop.offer(make_goods(make_skus(25, 2), 510) | make_goods(make_skus(2, 27), 5) | make_goods(["new"]))
            with cutting_connection(project, len(outcomes) * 5) as cuts, suppress(IngestError, DBAPIError):
                project.sweep("commerce")
            if len(project.sql(COUNTS)) < 2:
                project.sweep("commerce")
            outcomes.append((project.snapshot("acme"), project.sql(COUNTS), len(Mirror(project).catch_up())))
        assert outcomes[-1] == outcomes[0], len(outcomes)
    assert len(outcomes) > 10


def cut_lock(project):
    project.sql("SELECT pg_terminate_backend(pid, 10000) FROM partition_locks()")


def end_as_stalled(project):
    status = read_statuses(project.engine, project.config)[project.config.partitions[0]]
    with DagsterInstance.ephemeral() as instance:
        end_if_stalled(instance, project.engine, status, stall_seconds=0)
    assert project.column("SELECT state FROM sweeps") == ["failed"]


@pytest.mark.parametrize("take_lock_away", [cut_lock, end_as_stalled])
def test_run_that_has_lost_its_lock_publishes_nothing(project, supplier, page_by_page, monkeypatch, take_lock_away):
    is_written, may_go_on, tell_feed = threading.Event(), threading.Event(), Batch.tell_feed

    def stall_once(batch):
        if not is_written.is_set():
            is_written.set()
            assert may_go_on.wait(60)
        tell_feed(batch)

    monkeypatch.setattr(Batch, "tell_feed", stall_once)
    supplier.serve("AB", "C")
    with ThreadPoolExecutor(1) as pool:
        stalled = pool.submit(project.sweep, holder="stalled")
        assert is_written.wait(60)
        take_lock_away(project)
        assert project.sweep().added == 3
        may_go_on.set()
        assert isinstance(stalled.exception(), IngestError)

    assert [change["sku"] for change in Mirror(project).catch_up()] == ["A", "B", "C"]


def test_slow_sweep_shows_its_pages_while_it_waits_for_the_next(project, supplier, monkeypatch):
    monkeypatch.setattr("ingestion_assets.sweeps.storage.publisher.SECONDS_BETWEEN_BATCHES", 0.2)
    shown = []

    def answer(request):
        if request.page == 2:
            shown.extend(wait_for(project.active_skus, 60))
        return {"items": [{"art": "A"}] if request.page == 1 else []}

    supplier.answer = answer
    project.sweep()
    assert shown == ["A"]
