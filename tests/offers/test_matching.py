import pytest
import yaml

from resources.config.loader import load_config
from resources.errors import ConfigError
from resources.settings.environment import Environment
from tests.support.shops import list_matches, open_shop, refresh, stock_shop

EAN, OTHER_EAN = "4600000000015", "4600000000022"


def list_goods(project, name, *goods):
    """A good is a brand, an article and perhaps a barcode."""
    records = (dict(zip(("brand", "article", "ean"), good, strict=False)) for good in goods)
    stock_shop(project, name, *records, kinds=["catalog"])


def list_suggestions(project):
    return project.sql("SELECT sku, other_sku FROM match_suggestions ORDER BY 1, 2")


def read_ids(project):
    return dict(project.sql("SELECT sku, match_id FROM offers"))


def test_what_matches_what_is_suggested_and_what_is_neither(project):
    """The pairs have no key in common, so one sweep of each supplier serves them all."""
    cases = [
        (("IEK", "MVA20-1-016-C"), (" iek", "mva20 1 016 с"), "match"),
        (("Легранд", "0 044 01"), ("«ЛЕГРАНД»", "004401"), "match"),
        (("A", "3x1,5"), ("A", "3х1.5"), "match"),
        (("Legrand", "066601"), ("Legrand", "66601"), "match"),
        (("IEK (ИЭК)", "K1"), ("IEK", "K1"), "match"),
        (("IEK (ИЭК)", "K2"), ("иэк", "K2"), "match"),
        (("A", "K3", EAN), (None, None, "0" + EAN), "match"),
        (("A", "K" * 9000), ("A", "k" * 9000), "match"),
        (("A", "K4", "2000000000015"), ("B", "K4", "2000000000015"), "match"),
        (("A", "4x1.5"), ("A", "4x15"), "suggestion"),
        (("A", "1-25"), ("A", "12-5"), "suggestion"),
        (("A", "1/2"), ("A", "12"), "suggestion"),
        (("Legrand", "774420", OTHER_EAN), ("Legrand", "774421", OTHER_EAN), "suggestion"),
        (("Bosch", "K5"), ("Bosch (аналог)", "K5"), "suggestion"),
        (("Schneider", "K6"), ("Schneider Electric", "K6"), "suggestion"),
        (("Legrand", "K7"), ("Легранд", "K7"), "suggestion"),
        (("ABB", "12856"), (None, "12856"), "suggestion"),
        (("No name", "K8"), ("No name", "K8"), "suggestion"),
        (("ABB", "13175"), ("Schneider", "13175"), None),
        (("A", "б/н"), ("A", "б/н"), None),
        (("A", "-", "0000000000000"), ("A", "-", "0000000000000"), None),
        (("A", "K9", "2000000000022"), ("B", "L9", "2000000000022"), None),
    ]
    list_goods(project, "a", *(case[0] for case in cases)), list_goods(project, "b", *(case[1] for case in cases))
    found = {first: "match" for first, _ in list_matches(project)}
    found |= {first: "suggestion" for first, _ in list_suggestions(project)}
    assert [(*case[:2], found.get(f"a{n}")) for n, case in enumerate(cases)] == cases


def test_articles_that_one_supplier_lists_apart_stay_apart(project):
    articles = ["kk-25-25", "kk25-25", "1-25", "12-5", "0100", "100"]
    list_goods(project, "a", *(("EKF", article) for article in articles))
    assert (list_matches(project), list_suggestions(project)) == ([], [])
    list_goods(project, "b", ("EKF", "KK25-25"), ("EKF", "100")), list_goods(project, "c", ("EKF", "kk2525"))
    assert list_matches(project) == [["a1", "b0"], ["a5", "b1"]]
    assert list_suggestions(project) == [("a0", "c0"), ("a1", "c0")]
    assert "a lists a0 and a1 apart" in project.column("SELECT reason FROM match_suggestions")[0]


def test_one_article_under_several_skus_is_one_match_unless_it_is_a_series_or_has_variants(project):
    variants = [{"art": f"boot#{size}", "brand": "A", "article": "BOOT"} for size in (35, 37)]
    twins, series = [{"brand": "A", "article": "TWIN"}] * 2, [{"brand": "A", "article": "SERIES"}] * 6
    stock_shop(project, "a", *twins, *series, *variants, kinds=["catalog"])
    assert list_matches(project) == [["a0", "a1"]]


def test_long_chain_is_one_match_with_its_reasons(project):
    list_goods(project, "a", ("W", "1", EAN)), list_goods(project, "d", ("Z", "3", OTHER_EAN))
    list_goods(project, "b", ("X", "2", EAN)), list_goods(project, "e", ("Z", "03"))
    list_goods(project, "c", ("X", "2", OTHER_EAN))
    assert list_matches(project) == [["a0", "b0", "c0", "d0", "e0"]]
    (reason,) = project.column("SELECT DISTINCT match_reason FROM offers")
    assert set(reason.split("; ")) == {
        "the same brand and article",
        "the same brand and article, but for leading zeros",
        "the same barcode",
    }


def test_match_id_survives_joiners_leavers_and_splits(project):
    list_goods(project, "b", ("A", "1"))
    kept = read_ids(project)["b0"]
    list_goods(project, "a", ("A", "1")), list_goods(project, "c", ("A", "1"))
    assert read_ids(project) == {"a0": kept, "b0": kept, "c0": kept}
    list_goods(project, "b", ("A", "2")), list_goods(project, "a", ("B", "1"))
    ids = read_ids(project)
    assert (ids["c0"], len(set(ids.values()))) == (kept, 3)


def test_config_overrules_the_evidence(project):
    list_goods(project, "a", ("A", "1"), ("A", "2")), list_goods(project, "c", ("A", "1"))
    list_goods(project, "b", ("A", "1"), (None, "2"), ("B", "3"))
    before = (list_matches(project), list_suggestions(project))
    assert before == ([["a0", "b0", "c0"]], [("a1", "b1")])
    refresh(project, same=[["a/a1", "b/b2"]], different=[["a/a0", "b/b0"], ["a/a1", "b/b1"]])
    assert (list_matches(project), list_suggestions(project)) == ([["a0", "c0"], ["a1", "b2"]], [])
    assert project.column("SELECT match_reason FROM offers WHERE sku = 'b2'") == ["offers.same in the config"]
    refresh(project, same=[])
    assert (list_matches(project), list_suggestions(project)) == before


def test_product_meets_itself_under_another_credential(project):
    open_shop(project, "a", {}, settings={"credentials": {"msk": {}, "ural": {}}})
    project.sweep("catalog", "a", "ural")
    refresh(project)
    assert project.sql("SELECT count(*), max(suppliers) FROM offers GROUP BY match_id") == [(2, 1)]


@pytest.mark.parametrize(
    ("offers", "message"),
    [
        ({"same": [["acme/1"]]}, "two or more products"),
        ({"same": [["acme/1", "2"]]}, "source/sku"),
        ({"different": [["acme/1", "acne/2"]]}, "Did you mean `acme`"),
        ({"same": [["acme/1", "acme/2"], ["acme/2", "acme/3"]], "different": [["acme/1", "acme/3"]]}, "both the same"),
        ({"vat_rate": 0.22}, "20, not 0.2"),
        ({"exchange_rates": {"EUR": 98.5}}, "no currency"),
        ({"currency": "RUB", "exchange_rates": {"EUR": 0}}, "exchange_rates.EUR"),
        ({"currency": "roubles"}, "like RUB"),
    ],
)
def test_mistakes_in_the_config_are_named(tmp_path, offers, message):
    path = tmp_path / "ingest.yaml"
    path.write_text(yaml.safe_dump({"sources": {"acme": {"connector": "iek"}}, "offers": offers}))
    with pytest.raises(ConfigError, match=message):
        load_config(Environment.load(path))
