"""The XML formats of price lists that need no `fields`. `Feed` is their interface."""

from resources.formats.xml import find_root
from resources.sources.file.feeds.bmecat import BmecatFeed
from resources.sources.file.feeds.commerceml import CommerceMlFeed
from resources.sources.file.feeds.feed import FORMAT_BY_ROOT, Feed
from resources.sources.file.feeds.google_merchant import GoogleMerchantFeed
from resources.sources.file.feeds.yml import YmlFeed

__all__ = ["FEEDS", "Feed", "detect"]

FEEDS: dict[str, type[Feed]] = {feed.name: feed for feed in (YmlFeed, CommerceMlFeed, BmecatFeed, GoogleMerchantFeed)}


def detect(head: bytes) -> str | None:
    """The format of the file that starts with these bytes. A few kilobytes are enough."""
    name = FORMAT_BY_ROOT.get(find_root(head) or "")
    is_news = name == GoogleMerchantFeed.name and b"base.google.com" not in head
    return None if is_news else name
