"""A record that is known by its digest is not read, and the result is the same as if it had been."""

import copy
import random
from collections import Counter
from functools import partial

import pytest
from sqlalchemy import event

from ingestion_assets.demo.simulator import serve
from ingestion_assets.sweeps.repairs import replay_quarantine, reset_sweep
from ingestion_assets.sweeps.storage import record_cache, stage
from resources.errors import IngestError, SweepError
from tests.support.files import declare_file, make_list
from tests.support.project import CATALOG, COMMERCE
from tests.support.stage import ACCOUNT, Stage
from tests.support.supplier import Answer, make_skus

STEPS = 16
CURSOR = {
    "kind": "iso_date",
    "param": "since",
    "field": "on",
    "page_param": "page",
    "total": "total",
    "removed": "gone",
}
FEED = {"kind": "revision", "param": "since", "revision": "rev", "removed": "gone"}
PAGES = {"kind": "page_offset", "param": "page", "total": "total"}
TIERS = {"sku": "art", "price": "p", "min_quantity": "from"}
NESTED = TIERS | {"warehouse": "key", "quantity": "value"}
# Each kind's mappings. The first two differ in what they make of one record.
SHAPES = {
    "products": ("catalog", [{"ignore": ["noise"]}, {"ignore": ["noise", "p"]}, {"fields": {"sku": "art"}}]),
    "flat": (
        "commerce",
        [
            {"fields": {"sku": "art", "price": "p", "warehouse": "at", "quantity": "n"}, "absent_stock": "zero"},
            {"fields": {"sku": "art", "price": "n", "warehouse": "at", "quantity": "p"}},
            {"fields": {"sku": "art", "warehouse": "at", "quantity": "n"}, "duplicates": "sum", "cursor": PAGES},
            {"fields": TIERS},
        ],
    ),
    "nested": (
        "commerce",
        [
            {"fields": NESTED, "price_records": "tiers", "stock_records": "stock"},
            {"fields": NESTED, "price_records": "tiers", "stock_records": "stock", "currency": "USD"},
            {"fields": TIERS, "price_records": "tiers"},
        ],
    ),
}
SHAPES["feed"] = ("commerce", [mapping | {"cursor": FEED} for mapping in (*SHAPES["nested"][1], {"fields": TIERS})])
CHOICES = {
    "title": ["Lamp", "Лампа", {"not": "text"}],
    "noise": [1, 2, 3],
    "p": [5, "5.0", 7, "7 USD"],
    "n": [0, 3, 4],
    "at": ["msk", "spb"],
    "from": [None, 10],
    "stock": [{"msk": 1}, {"msk": 1, "spb": 2}, {"msk": 3}, [], {"msk": [0]}],
    "tiers": [
        [{"p": 9}],
        [{"p": 9}, {"from": 10, "p": 8}],
        [{"p": 9}, {"from": 10, "p": 8}, {"from": 100, "p": 7}],
        [{"from": 10, "p": 8}],
        [{"p": 9}, {"p": 6}],
    ],
}


@pytest.fixture
def reads(monkeypatch):
    """The SKUs of the records that were mapped, by source."""
    skus, read_records = Counter(), stage.read_records

    def read(connector, *arguments, **options):
        reading = read_records(connector, *arguments, **options)
        skus.update((connector.source.name, sku) for sku in reading.skus)
        return reading

    monkeypatch.setattr(stage, "read_records", read)
    return skus


@pytest.fixture(params=["etm", "iek", "systeme", "russvet", "dkc"])
def shop(project, request):
    shop = Stage(project, request.param, {}, goods=60)
    with serve(shop) as shop.url:
        yield shop


def answer_as_feed(pages, request):
    since = int(request.params.get("since", 0))
    page = pages[since] if since < len(pages) else []
    return (page.body if isinstance(page, Answer) else {"items": page}) | {"rev": min(since + 1, len(pages))}


class Twins:
    """Two sources on one supplier. `slow` has no record cache."""

    def __init__(self, project, shape, seed):
        self.project = project
        self.random = random.Random(f"{shape} {seed}")
        self.kind, self.mappings = SHAPES[shape]
        self.is_feed = shape == "feed"
        first = {key: values[0] for key, values in CHOICES.items()}
        self.lists = [[first | {"art": sku, "on": "2020-01-02", "tiers": CHOICES["tiers"][1]} for sku in make_skus(14)]]
        self.declare(self.mappings[0])

    def declare(self, mapping):
        block = (CATALOG if self.kind == "catalog" else COMMERCE) | {"cursor": CURSOR, "max_bad_ratio": 1} | mapping
        for name in ("fast", "slow"):
            self.project.declare_exactly(
                name, connector="rest", base_url=self.project.supplier.url, **{self.kind: block}
            )

    def change_list(self):
        choose = self.random.choice
        records = copy.deepcopy(choose(self.lists[-3:]))  # An earlier one makes A to B to A, and brings rows back.
        for _ in range(choose([0, 1, 3, 5])):
            place, key = self.random.randrange(len(records)), choose(list(CHOICES))
            changed = records[place] | {key: choose(CHOICES[key]), "tiers": choose(CHOICES["tiers"][:3])}
            match choose(["change", "change", "drop", "repeat", "vary"]):
                case "change":
                    records[place] = changed
                case "drop" if len(records) > 5:
                    del records[place]
                case action:
                    near = choose([place, place + 1, self.random.randrange(len(records))])
                    records.insert(near, records[place] if action == "repeat" else changed)
        self.lists.append(records)

    def serve(self):
        records, size = self.lists[-1], self.random.choice([4, 7, 50])
        pages = [records[start : start + size] for start in range(0, len(records), size)]
        if self.random.random() < 0.1:
            pages.insert(1, pages[0])
        if self.random.random() < 0.2:
            place, gone = self.random.randrange(len(pages)), [self.random.choice(records)["art"]]
            pages[place] = Answer({"items": pages[place], "total": len(records), "gone": gone})
        self.project.supplier.serve(*pages, total=len(records))
        if self.is_feed:
            self.project.supplier.answer = partial(answer_as_feed, pages)

    def step(self):
        chance = self.random.random()
        if chance < 0.15:
            self.declare(self.random.choice(self.mappings))
        elif chance < 0.3:
            repair = self.random.choice([replay_quarantine, reset_sweep, "approve", "reject", "undo"])
            self.compare(lambda name: self.repair(name, repair))
        self.change_list()
        self.serve()
        pages_until_kill = self.random.choice([1, 2, 3]) if self.random.random() < 0.2 else None
        is_full = self.random.random() < 0.85
        self.compare(lambda name: self.sweep(name, pages_until_kill, is_full))

    def repair(self, name, repair):
        if isinstance(repair, str):
            return getattr(self.project, repair)(self.kind, name).replace(name, "")
        source = self.project.config.get_source(name)
        return repair(source, source.list_partitions(self.kind)[0], self.project.engine, "test").replace(name, "")

    def sweep(self, name, pages_until_kill, is_full):
        """A kill comes when all of a page has been written, but not committed."""
        pages = []

        def kill(connection, cursor, statement, *_):
            if "INSERT INTO ingest.sweep_page" in statement:
                pages.append(statement)
                if len(pages) == pages_until_kill:
                    raise SweepError("Killed.")

        event.listen(self.project.engine, "after_cursor_execute", kill)
        try:
            return self.project.sweep(self.kind, name, full=is_full).state
        finally:
            event.remove(self.project.engine, "after_cursor_execute", kill)

    def compare(self, work):
        outcomes = []
        for name in ("fast", "slow"):
            try:
                outcome = work(name)
            except IngestError as error:
                outcome = str(error).replace(name, "")
            outcomes.append({"outcome": outcome, **self.project.snapshot(name), **self.list_inner_state(name)})
        fast, slow = outcomes
        for part in slow:
            assert fast[part] == slow[part], part

    def list_inner_state(self, name):
        row = "sku, fingerprint, missed_sweeps, is_active, last_confirmed_at IS NULL"
        columns = {
            "product_row": row,
            "price_row": f"{row}, min_quantity, amount, (SELECT count(*) FROM price_version v WHERE v.id = t.id)",
            "stock_row": f"{row}, warehouse",
            "staged_change": "is_held, sku, part, min_quantity, cause, new_values, reason",
            "quarantined_record": "digest, precedence, outdated, is_replayable",
            "sweep": "state, pages, records, added, changed, retired, quarantined, duplicates, missing, "
            "shortfall, caveat, evidence, held, verdict, CASE WHEN state = 'complete' THEN counts END",
        }
        statement = "SELECT CAST(ROW({}) AS text) FROM {} t JOIN partition USING (partition_id) WHERE source = :name"
        return {
            table: sorted(self.project.column(statement.format(c, table), name=name)) for table, c in columns.items()
        }


@pytest.mark.slow
@pytest.mark.parametrize("shape", SHAPES)
def test_known_records_store_the_same_data_history_and_counts(project, reads, monkeypatch, request, shape):
    monkeypatch.setattr(record_cache, "MAX_CHUNK_RECORDS", 10)
    monkeypatch.setattr(record_cache.RecordCache, "serves", lambda connector: connector.source.name == "fast")
    twins = Twins(project, shape, request.config.getoption("--seed"))
    for _ in range(request.config.getoption("--cases") or STEPS):
        monkeypatch.setattr(record_cache, "RECORDS_IN_A_PIECE", twins.random.choice([7, 10_000]))
        monkeypatch.setattr(stage, "_KNOWN_ROWS_AT_A_TIME", twins.random.choice([3, 20_000]))
        twins.step()
    counts = Counter(name for name, _ in reads.elements())
    assert counts["fast"] < counts["slow"]


@pytest.mark.slow
def test_named_supplier_is_stored_the_same_and_its_known_records_are_not_read(project, shop, reads, monkeypatch):
    monkeypatch.setattr(record_cache.RecordCache, "serves", lambda connector: connector.source.name == "fast")
    for name in ("fast", "slow"):
        shop.declare(name)
    for hours in (0, 4):
        shop.now += hours * 3600
        for name in ("fast", "slow"):
            for kind in ("catalog", "commerce"):
                project.sweep(kind, name, full=True)
        assert project.snapshot("fast") == project.snapshot("slow")
    reads.clear()
    for kind in ("catalog", "commerce"):
        fast, slow = (project.sweep(kind, name, full=True) for name in ("fast", "slow"))
        assert (fast.records, fast.duplicates, fast.changed) == (slow.records, slow.duplicates, 0)
    assert {name for name, _ in reads} == {"slow"}


@pytest.mark.parametrize("page_size", [1, 2])
def test_known_record_of_a_feed_overrules_a_new_one_before_it(project, supplier, page_size):
    project.declare(catalog={"cursor": FEED})
    known, new = {"art": "A", "title": "Lamp"}, {"art": "A", "title": "Red lamp"}
    for records in ([known], [new, known]):
        pages = [records[start : start + page_size] for start in range(0, len(records), page_size)]
        supplier.answer = partial(answer_as_feed, pages)
        sweep = project.sweep(full=True)
    assert (project.column("SELECT name FROM products"), sweep.quarantined) == (["Lamp"], 0)


def test_known_record_of_a_feed_withdraws_the_stock_that_it_lacks(project, supplier):
    project.declare(commerce={"cursor": FEED, "fields": NESTED, "stock_records": "stock"})
    short, long = ({"art": "A", "stock": stock} for stock in CHOICES["stock"][:2])
    for pages, is_full in (([[short]], True), ([[short], [long]], False), ([[short]], True)):
        supplier.answer = partial(answer_as_feed, pages)
        project.sweep("commerce", full=is_full)
    assert project.column("SELECT warehouse FROM stock") == ["msk"]


def test_known_record_is_read_when_what_is_joined_into_it_changes(project, supplier):
    project.declare_exactly("iek", connector="iek", base_url=supplier.url, credentials=ACCOUNT)
    for name in ("Old", "New"):
        stock = {"stores": {"w": {"name": name}}, "shopItems": [{"sku": "A", "residues": {"w": 1}}]}
        supplier.answer = lambda request, stock=stock: stock if "residues" in request.path else {"items": []}
        project.sweep("commerce", "iek")
    assert project.column("SELECT warehouse_name FROM stock") == ["New"]


def test_only_the_changed_record_is_read(project, supplier, reads):
    supplier.serve(["A", "B"], ["C"])
    project.sweep()
    reads.clear()
    supplier.serve(["C"], [{"art": "B", "title": "New"}, "A"])
    sweep = project.sweep()
    assert reads == {("acme", "B"): 1}
    assert (sweep.records, sweep.changed, sweep.missing) == (3, 1, 0)


def test_row_of_a_table_is_known_wherever_it_moves(project, reads):
    for numbers in ([1, 2, 3], [0, 3, 1, 2]):
        reads.clear()
        declare_file(project, make_list(numbers))
        project.sweep("commerce")
    assert reads == {("acme", "P0000"): 2}  # Once for each kind.


def test_record_is_read_if_it_lacks_a_tier_that_is_stored(project, supplier):
    project.declare(commerce={"fields": TIERS, "price_records": "tiers"})
    short, long = ({"art": "A", "tiers": tiers} for tiers in CHOICES["tiers"][:2])
    for page in ([short], [long, long], [short]):  # A repeated record is not learnt, so the short one stays known.
        supplier.serve(page)
        project.sweep("commerce")
    assert project.column("SELECT amount FROM price_breaks") == [9]


def test_new_code_reads_every_record_once_and_adds_no_history(project, supplier, reads, monkeypatch):
    supplier.serve(["A", "B"])
    project.sweep()
    before = project.sql("SELECT xmin, * FROM product_row")
    monkeypatch.setattr(record_cache, "_digest_code", lambda: 1)
    reads.clear()
    assert [project.sweep().changed for _ in range(2)] == [0, 0]
    assert reads == {("acme", "A"): 1, ("acme", "B"): 1}
    assert project.sql("SELECT xmin, * FROM product_row") == before


def test_commerce_mapping_decides_what_the_catalog_keeps(project, supplier):
    supplier.serve([{"art": "A", "price": 1, "cost": 2}])
    for field, kept in (("price", "cost"), ("cost", "price")):
        project.declare(commerce={"fields": {"sku": "art", "price": field}})
        project.sweep()
        assert list(*project.column("SELECT attributes FROM products")) == [kept]


@pytest.mark.parametrize("kind", ["catalog", "commerce"])
def test_record_is_known_when_only_ignored_values_have_changed(project, supplier, reads, kind):
    project.declare(catalog={"ignore": ["views", "meta.seen"]})
    for views, name in ((1, "Old"), (2, "New")):
        reads.clear()
        ignored = {"views": views, "meta": {"seen": views, "colour": "red"}}
        supplier.serve([{"art": "A", **ignored}, {"art": "B", **ignored, "title": name}])
        project.sweep(kind)
    assert reads == {("acme", "B"): 1}


@pytest.mark.parametrize(
    "expression", ["meta.seen", "to_string(meta)", "none || meta.seen", "to_string(@)", "*.seen | [0]", "@.meta.seen"]
)
def test_ignored_value_that_a_field_reads_is_stored_when_it_changes(project, supplier, expression):
    project.declare(catalog={"ignore": ["meta.seen"], "fields": {"sku": "art", "name": expression}})
    for seen in ("Monday", "Tuesday"):
        supplier.serve([{"art": "A", "meta": {"seen": seen}}])
        project.sweep()
        assert seen in project.column("SELECT name FROM products")[0]


def test_entries_do_not_pile_up(project, supplier):
    for edition in range(6):
        supplier.serve([{"art": sku, "title": f"Edition {edition}"} for sku in make_skus(300)])
        project.sweep()
    assert project.column("SELECT sum(length(entries)) / 32 FROM known_records") == [600]


@pytest.mark.parametrize("repeated", [[], [1, 2, 3]])
def test_entries_that_share_a_row_survive_many_days(project, reads, repeated):
    for day in range(5):
        reads.clear()
        declare_file(project, make_list([0], 500 + day) + make_list([*range(1, 56), *repeated]).partition("\n")[2])
        assert project.sweep("commerce").changed == (day > 0)
    assert reads == {("acme", "P0000"): 2}
