"""Stored matches are those that matching from scratch gives, and while they lag no reader is misled."""

from contextlib import suppress
from itertools import product, starmap
from random import Random

import dagster as dg
import pytest
from sqlalchemy import event, text
from sqlalchemy.exc import DBAPIError

from ingestion_assets import build_definitions
from ingestion_assets.offers.matching import store
from ingestion_assets.offers.matching.articles import Brands
from ingestion_assets.offers.matching.groups import Grouping, MatchRules, Member, collect_skus, find_near_misses
from ingestion_assets.offers.refresh import keep_offers_current
from ingestion_assets.sweeps.loop import RunOptions, run_sweep
from tests.support.project import wait_for
from tests.support.shops import CATALOG_FIELDS, list_cheapest, list_matches, open_shop, refresh, stock_shop
from tests.support.supplier import Answer

GOOD = {"brand": "A", "article": "1"}
SOURCES, SKUS = "abc", "012345"
BRANDS = ["IEK", "IEK", "IEK", "ИЭК", "IEK (ИЭК)", "EKF", None]
ARTICLES = ["k-1-25", "k-1-25", "K-12-5", "k125", "0100", "100", "100", "7", "7", "8", "8", "9", None]
BARCODES = [None] * 6 + [f"460000000001{digit}" for digit in range(4)]
NAMES = [f"{source}/{sku}" for source, sku in product(SOURCES, SKUS)]


class KilledError(BaseException):
    pass


def match_from_scratch(project, config):
    rows = project.sql(
        "SELECT row_number() OVER (), source, sku, brand, article, barcode, make_article_key(article),"
        " make_barcode_key(barcode), 0, now(), NULL, NULL, NULL, false, name"
        " FROM products WHERE is_active ORDER BY md5(source || sku)"
    )
    rules = MatchRules.from_config(config.offers)
    grouping = Grouping(collect_skus(starmap(Member, rows), Brands(rules.brand_aliases)), rules)
    matches = grouping.list_matches(grouping.match_of)
    return (
        {(frozenset(product.name for product in match.products), match.reason) for match in matches},
        {(miss.product.name, miss.other.name, miss.reason) for miss in find_near_misses(grouping)},
    )


def read_stored(project):
    matches = project.sql("SELECT array_agg(source || '/' || sku), match_reason FROM offers GROUP BY match_id, 2")
    misses = project.sql("SELECT source || '/' || sku, other_source || '/' || other_sku, reason FROM match_suggestions")
    return {(frozenset(names), reason) for names, reason in matches}, set(misses)


def check_no_reader_is_misled(project, config):
    prices = dict(project.sql("SELECT source || '/' || sku, amount FROM prices"))
    matches, _ = match_from_scratch(project, config)
    sound = project.column("SELECT source || '/' || sku FROM offers WHERE standing = 'sound'")
    rivals = {name: names for names, _ in matches for name in names}
    verdicts = project.sql("SELECT source || '/' || sku, is_cheapest FROM offers")
    assert sorted(name for name, _ in verdicts) == sorted(rivals)
    for name, is_cheapest in verdicts:
        if is_cheapest is not None:
            least = min(prices[rival] for rival in rivals[name] if rival in sound)
            assert (name in sound, len(rivals[name]) > 1, is_cheapest) == (True, True, prices[name] == least)


def kill_matching(project, config, at_statement):
    """The server ends the matcher's session, as it does when the process dies."""
    seen = []

    def count(connection, *arguments):
        seen.append(connection)
        if len(seen) == at_statement:
            pid = connection.connection.driver_connection.info.backend_pid
            project.sql("SELECT pg_terminate_backend(:pid, 5000)", pid=pid)

    engine = project.engine.execution_options()
    event.listen(engine, "before_cursor_execute", count)
    with suppress(DBAPIError):
        store.update_matches(engine, MatchRules.from_config(config.offers))


@pytest.mark.slow
@pytest.mark.parametrize("run", range(3))
def test_stored_matches_equal_matching_from_scratch(project, supplier, monkeypatch, request, run):
    random = Random(f"{request.config.option.seed}/{run}")
    monkeypatch.setattr(store, "SEEDS_PER_BATCH", 2)
    for source in SOURCES:
        open_shop(project, source, *({"art": sku, "price": random.randint(1, 9)} for sku in SKUS), kinds=["commerce"])
    config, catalogs = project.config, {source: {} for source in SOURCES}

    def stop_by_chance(sweep):
        if random.random() < 0.1:
            raise KilledError

    for _ in range(30):
        if random.random() < 0.15:
            names = random.sample(NAMES, 7)
            aliases = random.choice([{}, {"IEK": ["ИЭК"]}, {"IEK": ["EKF"]}])
            refresh(project, same=[names[:2], names[2:4]], different=[names[4:]], brand_aliases=aliases)
            config = project.config
        source = config.get_source(random.choice(SOURCES))
        catalog = catalogs[source.name]
        for sku in random.sample(SKUS, random.choice([1, 1, 2, 6])):
            values = map(random.choice, (BRANDS, ARTICLES, BARCODES))
            catalog[sku] = {"art": sku} | dict(zip(("brand", "article", "ean"), values, strict=True))
        if len(catalog) > 2 and random.random() < 0.4:
            del catalog[random.choice(sorted(catalog))]
        records = list(catalog.values())
        supplier.serve(records[:3], records[3:])
        with suppress(KilledError):
            options = RunOptions("test", on_page=stop_by_chance)
            run_sweep(source, source.list_partitions("catalog")[0], project.engine, project.cursors, options)
        if random.random() < 0.3:
            kill_matching(project, config, random.randint(1, 12))
        check_no_reader_is_misled(project, config)
        if random.random() < 0.7:
            store.update_matches(project.engine)
            assert read_stored(project) == match_from_scratch(project, config)
            refresh(project)  # So that the next step meets kept offers.


@pytest.mark.slow
def test_only_the_matches_that_a_waiting_product_may_join_lose_their_cheapest(project):
    for name, price in (("a", 10), ("b", 11)):
        stock_shop(project, name, GOOD | {"price": price}, {"brand": "A", "article": "2", "price": price})
    open_shop(project, "c", GOOD | {"price": 9})
    assert list_cheapest(project) == ["a1"]
    waiting = project.sql(
        "SELECT sku, match_id IS NULL FROM offers WHERE not_compared LIKE 'Products have%' ORDER BY 1"
    )
    assert waiting == [("a0", False), ("b0", False), ("c0", True)]
    refresh(project)
    assert list_cheapest(project) == ["a1", "c0"]


def test_sweep_that_changes_no_key_leaves_nothing_to_match(project):
    stock_shop(project, "a", GOOD | {"title": "Old"})
    open_shop(project, "a", GOOD | {"title": "New", "price": 12})
    assert project.sql("SELECT * FROM match_backlog") == []


def test_page_that_commits_while_matches_are_updated_waits_for_the_next_time(project):
    stock_shop(project, "a", GOOD), open_shop(project, "b", GOOD), open_shop(project, "c", GOOD | {"article": "2"})
    with project.engine.begin() as slow_page:
        slow_page.execute(text("UPDATE ingest.product_row SET article = '1' WHERE sku = 'c0'"))
        refresh(project)
    assert list_cheapest(project) == []
    refresh(project)
    assert list_matches(project) == [["a0", "b0", "c0"]]


def test_deleted_products_leave_their_matches(project):
    stock_shop(project, "a", GOOD), stock_shop(project, "b", GOOD)
    project.sql("DELETE FROM product_row WHERE sku = 'a0'")
    refresh(project)
    assert project.sql("SELECT sku, reason FROM product_match") == [("b0", None)]


@pytest.mark.slow
@pytest.mark.parametrize("second_page", [[], Answer(status=400)])
def test_sweeps_run_matches_what_it_stored_even_if_it_fails(project, supplier, second_page):
    stock_shop(project, "a", GOOD), open_shop(project, "b", kinds=[])
    supplier.serve([GOOD | {"art": "b0"}], second_page)
    job = build_definitions().resolve_implicit_global_asset_job_def()
    assets = [dg.AssetKey(["b", "catalog"])]
    result = job.execute_in_process(asset_selection=assets, partition_key="default", raise_on_error=False)
    assert (result.success, list_matches(project)) == (second_page == [], [["a0", "b0"]])


def test_long_load_is_matched_while_it_runs(project, supplier, monkeypatch, page_by_page):
    monkeypatch.setattr(store, "PRODUCTS_WORTH_MATCHING_MEANWHILE", 2)
    monkeypatch.setattr(store, "_SECONDS_BETWEEN_LOOKS", 0.01)
    project.declare(catalog={"fields": CATALOG_FIELDS})
    pages = [["A1", "B1"], ["C1", "A2"], ["B2"]]
    supplier.serve(*([{"art": sku, "brand": "IEK", "article": sku[0]} for sku in page] for page in pages))

    def wait_for_matches(sweep):
        if sweep.pages == 2:
            wait_for(lambda: project.column("SELECT count(*) FROM product_match") == [4])

    with keep_offers_current(project.engine, project.config):
        project.sweep(on_page=wait_for_matches)
    matches = project.column("SELECT array_agg(sku ORDER BY sku) FROM product_match GROUP BY match_id ORDER BY 1")
    assert matches == [["A1", "A2"], ["B1", "B2"], ["C1"]]


def test_run_that_freezes_while_it_matches_holds_up_no_other_for_long(project, monkeypatch):
    monkeypatch.setattr(store, "SECONDS_TO_WAIT_FOR_A_FROZEN_RUN", 1)
    open_shop(project, "a", GOOD), open_shop(project, "b", GOOD)

    def freeze_until_another_has_matched(matcher):
        monkeypatch.setattr(store.Matcher, "take_in", take_in)
        refresh(project)
        take_in(matcher)

    take_in = store.Matcher.take_in
    monkeypatch.setattr(store.Matcher, "take_in", freeze_until_another_has_matched)
    with pytest.raises(DBAPIError):
        refresh(project)
    assert list_matches(project) == [["a0", "b0"]]


def test_products_that_all_share_a_barcode_are_matched_once(project, monkeypatch):
    monkeypatch.setattr(store, "SEEDS_PER_BATCH", 2)
    loaded = []
    monkeypatch.setattr(
        store, "collect_skus", lambda found, brands: loaded.extend(found) or collect_skus(found, brands)
    )
    for name in "ab":
        open_shop(project, name, *({"brand": "A", "article": f"K{n}", "ean": BARCODES[-1]} for n in range(20)))
    refresh(project)
    assert (len(loaded), len(list_matches(project))) == (40, 20)
