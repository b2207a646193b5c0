import pytest

from resources.errors import SupplierError
from resources.sources.file.feeds import FEEDS, detect, feed
from tests.support.feeds import parse_feed

EMPTY = {
    "yml": '<!DOCTYPE yml_catalog SYSTEM "shops.dtd"><yml_catalog><shop><offers/></shop></yml_catalog>',
    "commerceml": "<КоммерческаяИнформация><ПакетПредложений/></КоммерческаяИнформация>",
    "bmecat": '<!DOCTYPE BMECAT [<!ENTITY % USERDEFINES "(UDX.A?)">]><BMECAT><T_NEW_CATALOG/></BMECAT>',
    "google_merchant": '<rss xmlns:g="http://base.google.com/ns/1.0"><channel/></rss>',
}


@pytest.mark.parametrize("name", FEEDS)
def test_a_format_is_known_by_the_start_of_its_file(name):
    content = f'<?xml version="1.0" encoding="windows-1251"?>{EMPTY[name]}'.encode("cp1251")

    assert detect(content[:-5]) == detect(content[: content.rindex(b"</")] + b"a & b") == name
    assert parse_feed(name, "commerce", content).rows == []


@pytest.mark.parametrize("head", [b"", b"sku;price", b"PK\x03\x04\xff", b"<html><body>", b"<price>", b"<rss><channel>"])
def test_other_files_are_no_feed(head):
    assert detect(head) is None


@pytest.mark.parametrize("name", FEEDS)
def test_another_format_is_refused_by_name(name):
    others = {EMPTY[other]: f"Set `format: {other}`" for other in FEEDS if other != name}
    others |= {"<!DOCTYPE html><html><form>": "login page", "<price/>": "root element is <price>"}

    for content, message in others.items():
        with pytest.raises(SupplierError, match=message):
            parse_feed(name, "catalog", content)


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("yml", "<yml_catalog><shop><items><item/></items></shop></yml_catalog>", "no <offers>"),
        ("yml", "<yml_catalog><shop><offers><item/></offers></shop></yml_catalog>", "<item> in place of <offer>"),
        ("commerceml", "<КоммерческаяИнформация><Каталог/></КоммерческаяИнформация>", "usually offers.xml"),
        ("bmecat", "<BMECAT><HEADER/></BMECAT>", "none of T_NEW_CATALOG"),
        ("google_merchant", "<rss/>", "not of products"),
        ("google_merchant", "<feed><entry><id>1</id></entry></feed>", "not of products"),
    ],
)
def test_a_file_without_its_list_is_not_an_empty_list(name, content, message):
    with pytest.raises(SupplierError, match=message):
        parse_feed(name, "commerce", content)


def test_the_header_has_a_limit(monkeypatch):
    monkeypatch.setattr(feed, "MAX_HEADER_ENTRIES", 2)
    content = f"<yml_catalog><shop><categories>{'<category/>' * 3}</categories></shop></yml_catalog>"

    with pytest.raises(SupplierError, match="limit of 2 categories"):
        parse_feed("yml", "catalog", content)
