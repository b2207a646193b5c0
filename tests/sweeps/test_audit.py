"""What the audit holds of an API's sweep, and how a hold ends."""

from decimal import Decimal

import pytest

from ingestion_assets.sweeps.repairs import replay_quarantine
from ingestion_assets.sweeps.status import read_statuses
from resources.errors import SweepError
from tests.support.changes import ChangeFeed
from tests.support.mirror import Mirror
from tests.support.project import COMMERCE
from tests.support.supplier import Answer, make_skus

SKUS = make_skus(56)
FIELDS = COMMERCE["fields"] | {"currency": "currency", "unit": "unit"}
PRODUCT_FIELDS = {
    "sku": "art",
    "name": "title",
    "brand": "brand",
    "article": "article",
    "barcode": "ean",
    "unit": "unit",
}
OFFER = {"price": 500, "stock": 7, "currency": "RUB", "unit": "м"}
PRODUCT = {"title": "Кабель ВВГ 3х1,5", "brand": "IEK", "article": "AB-12", "ean": "4006381333931"}


@pytest.fixture(autouse=True)
def _declare(project):
    project.declare(catalog={"fields": PRODUCT_FIELDS}, commerce={"fields": FIELDS})


def make_offers(rows=56, skus=SKUS, **changes):
    """The first `rows` have the changes."""
    return [{"art": sku, **OFFER, **PRODUCT, **(changes if n < rows else {})} for n, sku in enumerate(skus)]


def send(project, rows=56, kind="commerce", skus=SKUS, **changes):
    records = make_offers(rows, skus, **changes)
    project.supplier.serve(records[:30], records[30:])
    return project.sweep(kind)


def list_amounts(project):
    return dict(project.sql("SELECT amount, count(*) FROM prices GROUP BY 1"))


def list_values(project):
    views = ("products", "prices")
    return [project.snapshot("acme")[view] for view in views], project.column("SELECT DISTINCT quantity FROM stock")


def read_hold(project):
    holds = [status.hold for status in read_statuses(project.engine, project.config).values()]
    return max(filter(None, holds), key=lambda hold: hold.number, default=None)


def test_prices_that_crash_never_reach_a_reader_even_in_mid_sweep(project, supplier, page_by_page):
    first, mirror = send(project), Mirror(project)
    mirror.catch_up()
    crashed, shown = make_offers(price=5), []
    supplier.serve(crashed[:30], crashed[30:])

    sweep = project.sweep("commerce", on_page=lambda _: shown.append(list_amounts(project)))

    assert [*shown, list_amounts(project)] == [{500: 56}] * 4
    assert (sweep.changed, sweep.held, sweep.verdict, mirror.catch_up()) == (0, 56, "held", [])
    assert project.sql("SELECT DISTINCT kind, entity, reason, old_value, new_value FROM held_changes") == [
        ("commerce", "price", "fell", "500", "5")
    ]
    assert project.column("SELECT max(confirmed_at) < :at FROM prices", at=sweep.started_at) == [True]
    assert project.column("SELECT min(confirmed_at) >= :at FROM prices", at=first.started_at) == [True]
    assert read_hold(project).findings[0].describe() == (
        "56 of 56 base prices changed at once: 56 fell by a factor of 100. "
        "For example: P0000: 500 → 5; P0001: 500 → 5; P0002: 500 → 5."
    )


def test_same_prices_again_stay_held_and_mended_ones_end_the_hold_without_a_trace(project):
    send(project), send(project, price=5)
    hold = read_hold(project)
    assert (send(project, price=5).held, read_hold(project).number) == (56, hold.number)

    sweep = send(project)

    assert (sweep.held, sweep.changed, read_hold(project), project.count_held()) == (0, 0, None, 0)
    assert project.sql("SELECT count(*), min(confirmed_at) FROM prices") == [(56, sweep.started_at)]
    assert project.column("SELECT count(*) FROM price_history") == [56]


@pytest.mark.parametrize(
    ("kind", "changes", "reason"),
    [
        ("commerce", {"price": 50_000}, "rose"),
        ("commerce", {"price": 0}, "fell"),
        ("commerce", {"price": None}, "lost amount"),
        ("commerce", {"price": "по запросу"}, "lost amount"),
        ("commerce", {"currency": "USD"}, "other currency"),
        ("commerce", {"unit": "км"}, "other unit"),
        ("commerce", {"stock": 0}, "sold out"),
        ("commerce", {"stock": None}, "lost quantity"),
        ("commerce", {"stock": 7000}, "rose"),
        ("catalog", {"title": ""}, "blanked"),
        ("catalog", {"title": "Товар"}, "replaced"),
        ("catalog", {"brand": None}, "blanked"),
        ("catalog", {"article": "1"}, "replaced"),
        ("catalog", {"ean": None}, "blanked"),
        ("catalog", {"unit": "км"}, "replaced"),
    ],
)
def test_wholesale_change_is_held_and_the_same_in_two_rows_is_published(project, kind, changes, reason):
    send(project, kind=kind)
    before = list_values(project)
    send(project, kind=kind, **changes)
    assert project.sql("SELECT reason, count(*) FROM held_changes GROUP BY 1") == [(reason, 56)]
    assert list_values(project) == before

    sweep = send(project, 2, kind=kind, **changes)
    assert (sweep.held, sweep.changed >= 2) == (0, True)


@pytest.mark.parametrize(
    ("kind", "changes"),
    [
        ("commerce", {"price": 550}),
        ("commerce", {"price": 400, "stock": 1}),
        ("commerce", {"currency": "руб.", "unit": "метр"}),
        ("catalog", {"title": "КАБЕЛЬ силовой ВВГнг 3x1.5"}),
        ("catalog", {"article": "ab 12", "ean": "04006381333931", "brand": "IEK Group"}),
    ],
)
def test_ordinary_day_holds_nothing(project, kind, changes):
    send(project, kind=kind)
    sweep = send(project, kind=kind, **changes)
    assert (sweep.held, sweep.verdict, sweep.changed >= 56) == (0, None, True)


@pytest.mark.parametrize(("field", "typo"), [("price", "prise"), ("quantity", "stok")])
def test_typo_in_the_mapping_is_held_until_it_is_mended(project, field, typo):
    send(project)
    before = project.snapshot("acme")
    project.declare(commerce={"fields": FIELDS | {field: typo}})
    assert (send(project).held, project.snapshot("acme")) == (56, before)
    project.declare(commerce={"fields": FIELDS})
    assert (send(project).held, project.snapshot("acme")) == (0, before)


def test_other_vat_basis_is_held(project):
    for is_included in (True, False):
        project.declare(commerce={"fields": FIELDS, "vat_included": is_included})
        send(project)
    assert project.sql("SELECT DISTINCT reason, old_value FROM held_changes") == [("other VAT basis", "true")]


def test_ordinary_changes_and_additions_pass_beside_a_hold(project):
    send(project)
    send(project, skus=[*SKUS, "new"], rows=57, price=5, stock=8)
    assert list_amounts(project) == {500: 56, 5: 1}
    assert project.column("SELECT DISTINCT quantity FROM stock") == [8]


def test_flood_of_new_rows_does_not_make_a_crash_look_small(project):
    send(project)
    assert send(project, skus=make_skus(2000), price=5).held == 56


def test_suspicious_changes_wait_through_a_failure_and_are_judged_together(project, supplier):
    send(project)
    crashed = make_offers(price=5)
    supplier.serve(crashed[:2], Answer(status=503))
    with pytest.raises(SweepError):
        project.sweep("commerce")
    assert list_amounts(project) == {500: 56}
    supplier.serve(crashed[:2], crashed[2:])
    assert project.sweep("commerce").held == 56


def test_approval_publishes_once_and_the_same_list_then_passes(project):
    mirror = Mirror(project)
    send(project), send(project, price=5), mirror.catch_up()

    assert "56 prices changed, such as P0000 base: amount 500 → 5" in project.approve()

    assert (list_amounts(project), len(mirror.catch_up())) == ({5: 56}, 56)
    assert project.sql("SELECT changed, verdict FROM sweeps ORDER BY sweep_id")[1] == (56, "approved")
    assert project.approve() == "acme has nothing held."
    sweep = send(project, price=5)
    assert (sweep.held, sweep.changed, project.column("SELECT count(*) FROM price_changes")) == (0, 0, [56])


def test_rejected_changes_are_held_again_if_they_come_again(project):
    send(project), send(project, price=5)
    assert project.reject().startswith("Dropped 56 held changes")
    assert (project.count_held(), list_amounts(project)) == (0, {500: 56})
    assert send(project, price=5).held == 56


@pytest.mark.parametrize("repair", ["approve", "reject"])
@pytest.mark.parametrize(("rows", "price"), [(56, 5), (31, 5), (30, "0.05")])
def test_hold_that_has_grown_or_changed_is_not_covered_by_its_old_number(project, repair, rows, price):
    send(project), send(project, 30, price=5)
    alerted = read_hold(project).number
    send(project, rows, price=price)
    with pytest.raises(SweepError, match=f"has grown since it was number {alerted}"):
        getattr(project, repair)(hold=alerted)
    assert project.count_held() == rows
    getattr(project, repair)(hold=read_hold(project).number)
    assert project.count_held() == 0


def test_prices_that_are_still_crashed_stay_held_when_most_are_mended(project):
    send(project), send(project, price=5)
    assert (send(project, 3, price=5).held, list_amounts(project)) == (3, {500: 56})


def test_held_prices_outlast_sweeps_of_changes_until_each_is_sent_again(project):
    feed = ChangeFeed(project, fields=FIELDS)
    feed.sweep(make_offers()), feed.sweep(make_offers(price=5))
    assert feed.sweep([]).held == 56
    assert feed.sweep(make_offers(price=510)[:10]).held == 46
    assert feed.sweep(make_offers(price=510)[10:]).held == 0
    assert list_amounts(project) == {510: 56}


def test_missing_rows_of_both_kinds_are_listed_and_take_one_approval(project):
    skus = make_skus(200)
    for some in (skus, skus[:100]):
        send(project, kind="catalog", skus=some), send(project, skus=some)
    listed = project.sql(
        "SELECT entity, reason, name, count(*), min(sku) FROM held_changes GROUP BY 1, 2, 3 ORDER BY 1"
    )
    assert listed == [(entity, "missing", PRODUCT["title"], 100, "P0100") for entity in ("price", "product", "stock")]

    project.approve(hold=min(project.column("SELECT number FROM hold")))

    assert (project.active_skus(), list_amounts(project), project.count_held()) == (skus[:100], {500: 100}, 0)


def test_replay_is_audited_like_a_sweep(project):
    project.declare(max_bad_ratio=1, commerce={"fields": FIELDS})
    send(project), send(project, price="1,234")
    project.declare(max_bad_ratio=1, commerce={"fields": FIELDS, "decimal_separator": ","})
    source = project.config.get_source("acme")
    replay = (source, source.list_partitions("commerce")[0], project.engine, "test")

    assert "Held: 56 of 56 base prices" in replay_quarantine(*replay)

    assert list_amounts(project) == {500: 56}
    with pytest.raises(SweepError, match="has held changes"):
        replay_quarantine(*replay)
    project.approve()
    assert list_amounts(project) == {Decimal("1.234"): 56}


@pytest.mark.parametrize("is_feed", [False, True])
@pytest.mark.parametrize("changes", [{"least": None}, {"least": 500}, {"type": "Opt"}])
def test_crash_under_a_new_tier_or_type_is_held_until_it_is_mended(project, page_by_page, changes, is_feed):
    fields = {"sku": "art", "price": "price", "min_quantity": "least", "price_type": "type"}
    block, mirror = {"fields": fields, "price_records": "by"}, Mirror(project)
    feed = ChangeFeed(project, **block)
    if not is_feed:
        project.declare(commerce=block)
    sane = {"price": 500, "least": 5, "type": "opt"}
    for price in (sane, *[sane | changes | {"price": 5}] * 2, sane):
        records = [{"art": sku, "by": [price]} for sku in SKUS]
        project.supplier.serve(records)
        sweep = feed.sweep(records) if is_feed else project.sweep("commerce")
        mirror.catch_up()
        assert (sweep.held, len(mirror.received)) == (0 if price is sane else 112, 56)
        assert project.sql("SELECT amount, count(*) FROM price_breaks GROUP BY 1") == [(500, 56)]


def test_new_tiers_and_types_at_likely_prices_pass_and_tiers_do_not_dilute_a_crash(project):
    fields = {"sku": "art", "price": "price", "min_quantity": "least", "price_type": "type || 'base'"}
    project.declare(commerce={"fields": fields, "price_records": "by"})
    more = [{"price": 500 - 60 * n, "least": 10**n} for n in range(1, 6)] + [{"price": 900, "type": "retail"}]
    held = [send(project, by=by).held for by in ([{"price": 500}], [{"price": 500}, *more], [{"price": 5}, *more])]
    assert (held, read_hold(project).findings[0].of) == ([0, 0, 56], 56)


def test_crash_in_steps_within_one_sweep_is_held(project, page_by_page):
    feed = ChangeFeed(project, fields=FIELDS)
    feed.sweep(make_offers())
    assert feed.sweep(*(make_offers(price=price) for price in (360, 260, 190))).held == 56


def test_price_of_zero_that_is_filled_in_is_no_jump(project):
    assert [send(project, price=price).held for price in (0, 500)] == [0, 0]


def test_lasting_shortfall_does_not_make_a_few_jumps_look_like_many(project, supplier):
    project.declare(commerce={"cursor": {"kind": "page_offset", "param": "page", "total": "total"}})
    for count, jumps, total in ((10, 0, 10), (500, 0, 501), (500, 3, 501)):
        supplier.serve(make_offers(jumps, make_skus(count), price=800), total=total)
        assert project.sweep("commerce").held == 0


def test_held_value_that_drifts_is_not_covered_by_the_old_number(project):
    send(project), send(project, price=700)
    alerted = read_hold(project)
    send(project, price=750)
    assert read_hold(project).alert_number == alerted.number < read_hold(project).number


def test_ratio_of_one_lets_held_prices_through(project):
    send(project), send(project, price=5)
    project.configure(offers={"max_jumped_ratio": 1})
    assert (send(project, price=5).held, list_amounts(project)) == (0, {5: 56})


def test_missing_row_that_returns_as_a_bad_record_leaves_the_hold(project):
    send(project), send(project, skus=SKUS[:20])
    send(project, 1, skus=[SKUS[-1], *SKUS[:20]], price="NaN"), project.approve()
    assert project.column("SELECT sku FROM prices ORDER BY sku") == [*SKUS[:20], SKUS[-1]]
