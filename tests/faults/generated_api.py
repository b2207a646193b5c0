"""An API made from a seed: how it pages, what its totals are worth, how it ends, and what goes wrong on the way."""

import itertools
import math
import threading
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from json import loads
from urllib.parse import urlencode

from tests.support.supplier import Answer

# The keys of `cursor`, for each way of paging.
WAYS = {
    "page": {"kind": "page_offset", "param": "page"},
    "page from 0": {"kind": "page_offset", "param": "page", "first_page": 0},
    "offset": {"kind": "page_offset", "offset_param": "skip"},
    "token": {"kind": "opaque", "next": "next", "param": "token"},
    "token in a header": {"kind": "opaque", "next_header": "X-Next", "param": "token"},
    "link": {"kind": "opaque"},
    "link in the body": {"kind": "opaque", "next": "link"},
    "scroll": {"kind": "opaque", "next": "next", "param": "token", "same_token": True},
    "date, page": {"kind": "iso_date", "page_param": "page"},
    "date, offset": {"kind": "iso_date", "offset_param": "skip"},
    "date, token": {"kind": "iso_date", "next": "next", "token_param": "token"},
    "date, link": {"kind": "iso_date"},
    "revision": {"kind": "revision", "param": "since", "revision": "revision", "removed": "removed"},
}
TRUE_TOTALS = ("honest", "with pages", "first page only", "what remains", "pages")
FALSE_TOTALS = ("capped", "capped pages", "zero", "this page", "too low", "too high")
FAILURES = {
    "500": Answer("Oops", 500),
    "503": Answer("Busy", 503),
    "html": Answer("<h1>Maintenance</h1>"),
    "cut off": Answer('{"items": [{"art": "'),
    "error under 200": Answer({"success": False, "errors": ["busy"], "items": []}),
}
# These lose records without failing a request.
LOSSES = ("empty", "early end", "deletion", "insertion", "unstable sort", "404")


@dataclass(frozen=True)
class Design:
    way: str
    total: str
    page_size: int
    past_end: str | int
    declares_end: bool
    has_more: bool
    is_keyset: bool
    """A token names the last record, and not how many came before."""
    totals_in_headers: bool
    is_post: bool
    concurrency: int
    is_nested: bool

    @classmethod
    def draw(cls, random):
        way = random.choice(list(WAYS))
        total = random.choice([*["honest"] * 5, *["absent"] * 3, *TRUE_TOTALS, *FALSE_TOTALS])
        if way == "revision" and "pages" in total:
            total = "what remains"
        has_more = random.random() < 0.2
        is_counted = "page" in way or "offset" in way
        past_end = random.choice(["empty", "empty", 204, 404, 400, 500, "last page"]) if is_counted else "empty"
        # Only true totals, or `has_more`, can stand in for `end_statuses`.
        is_end_known = has_more or total in ("honest", "with pages", "first page only", "pages")
        return cls(
            way=way,
            total=total,
            page_size=random.choice([1, 2, 2, 3, 3, 4, 9]),
            past_end="empty" if past_end == "last page" and not is_end_known else past_end,
            declares_end=past_end in (400, 404, 500) and (not is_end_known or random.random() < 0.3),
            has_more=has_more,
            is_keyset=not is_counted and random.random() < 0.5,
            totals_in_headers=random.random() < 0.2,
            is_post="link" not in way and random.random() < 0.2,
            concurrency=random.choice([1, 1, 2, 3]),
            is_nested=way != "revision" and random.random() < 0.2,
        )

    def declare(self):
        """The keys of a listing in the config."""
        cursor = dict(WAYS[self.way])
        if cursor["kind"] == "iso_date":
            cursor |= {"param": "since", "field": "updated", "overlap_seconds": 0}
        counts_records = self.total not in ("absent", "pages", "capped pages")
        for key in ["total"] * counts_records + ["total_pages"] * ("pages" in self.total):
            cursor[f"{key}_header" if self.totals_in_headers else key] = key
        cursor |= {"has_more": "more"} if self.has_more else {}
        cursor |= {"end_statuses": [self.past_end]} if self.declares_end else {}
        return {"records": "items", "cursor": cursor} | ({"method": "POST", "body": {}} if self.is_post else {})

    def draw_troubles(self, random, records):
        """What befalls each page, by its number from 0. A page has one trouble, which strikes once."""
        choices = [*FAILURES, "repeat", "repeat", *LOSSES, *LOSSES]
        if self.concurrency > 1:  # Pages that are asked for ahead could put both shifts between the same two.
            shift = random.choice(["deletion", "insertion"])
            choices = [trouble for trouble in choices if trouble != shift]
        if self.way == "revision":  # A feed that says it is up to date is believed.
            choices = [trouble for trouble in choices if trouble not in ("early end", "unstable sort", "404")]
        pages = math.ceil(records / self.page_size) + 1
        return {random.randrange(pages): random.choice(choices) for _ in range(random.randint(1, 3))}


@dataclass
class Record:
    sku: str
    place: float
    """What the list is sorted by."""
    version: int = 0
    updated: datetime | None = None
    is_deleted: bool = False

    def spell(self):
        return {"art": self.sku, "value": self.version, "updated": self.updated.isoformat(timespec="microseconds")}


@dataclass
class Weather:
    """What came of one sweep."""

    struck: set = field(default_factory=set)
    false_totals_met: set = field(default_factory=set)
    """The paths whose false total was just the number of records sent. That cannot be told from a true one."""
    has_ended_like_a_limit: bool = False
    """A full page was followed by a refusal or a repeat, which the config does not declare."""


class GeneratedApi:
    """One list of products, or a list of parents with one for each."""

    def __init__(self, design, random):
        self.design = design
        self.weather = Weather()
        self._random = random
        self._versions = itertools.count(1)
        self._parents = None
        self._lists = {}
        if design.is_nested:
            self._parents = self._make_list("/parents", replace(design, way=design.way.removeprefix("date, ")))
            for _ in range(random.randint(2, 3)):
                self._parents.add()
        lists = self._list_products()
        for _ in range(random.randint(2, 7)):
            random.choice(lists).add()
        if design.is_nested and lists[0].records:
            lists[1].records.append(lists[0].records[0])  # A product under two parents.

    @property
    def listed(self):
        return {record.sku: record.version for products in self._list_products() for record in products.listed}

    def declare(self):
        if not self._parents:
            return {"path": "/products", **self.design.declare()}
        parents = {"path": "/parents", **self._parents.design.declare()}
        return {"for_each": parents, "path": "/parents/{each.art}", **self.design.declare()}

    def begin(self, *, is_calm):
        """Prepares for a sweep, and says what will go wrong in it."""
        self.weather = Weather()
        for each in self._lists.values():
            each.begin(self.weather)
        if is_calm:
            return "calm"
        troubled = self._random.choice([*self._list_products(), *filter(None, [self._parents])])
        troubled.troubles = self.design.draw_troubles(self._random, len(troubled.listed))
        return f"{troubled.path} {troubled.troubles}"

    def move_on(self):
        """What happens between two sweeps."""
        random, lists = self._random, self._list_products()
        for products in lists:
            for record in products.listed:
                if random.random() < 0.8:
                    products.change(record)
        if random.random() < 0.6:
            random.choice([*lists, *filter(None, [self._parents])]).delete_one()
        if random.random() < 0.3:
            random.choice(lists).add()

    def answer(self, request):
        if self._parents and request.path == "/parents":
            return self._parents.answer(request)
        products = next((each for each in self._list_products() if each.path == request.path), None)
        return products.answer(request) if products else Answer(status=404)

    def _list_products(self):
        paths = [f"/parents/{parent.sku}" for parent in self._parents.listed] if self._parents else ["/products"]
        return [self._lists.get(path) or self._make_list(path, self.design) for path in paths]

    def _make_list(self, path, design):
        return self._lists.setdefault(path, GeneratedList(design, self._random, path, self._versions, self.weather))


class GeneratedList:
    def __init__(self, design, random, path, versions, weather):
        self.design = design
        self.path = path
        self.records = []
        self._random = random
        self._versions = versions
        self._lock = threading.Lock()
        self._scroll = 0
        self.begin(weather)

    @property
    def listed(self):
        return [record for record in self.records if not record.is_deleted]

    def add(self):
        self.records.append(Record(f"P{next(self._versions)}", self._random.random()))
        self.change(self.records[-1])

    def change(self, record, *, is_deleted=False):
        record.version, record.updated, record.is_deleted = next(self._versions), datetime.now(UTC), is_deleted

    def delete_one(self):
        if len(self.listed) > 1:
            self.change(self._random.choice(self.listed), is_deleted=True)

    def begin(self, weather):
        self.weather, self.troubles = weather, {}
        self._pages, self._answers, self._sent = {}, {}, {}

    def answer(self, request):
        asked = request.params | (loads(request.body) if request.body else {})
        with self._lock:
            position = tuple(str(asked.get(key)) for key in ("page", "skip", "token", "since"))
            if self.design.way == "scroll":
                self._scroll = self._scroll + 1 if "token" in asked else 0
                position = self._scroll
            page = self._pages.setdefault(position, len(self._pages))
            if "page" in asked:  # These may be asked for side by side.
                page = int(asked["page"]) - (self.design.way != "page from 0")
            trouble = self.troubles.pop(page, None)
            self.weather.struck |= {trouble} - {None}
            if trouble == "500" and self.design.declares_end and self.design.past_end == 500:
                self.weather.struck.add("early end")  # That is what the config says it means.
            if trouble in FAILURES:
                return FAILURES[trouble]
            if trouble == "404":
                return Answer(status=404)
            if trouble == "repeat" and page - 1 in self._answers:
                return self._answers[page - 1]
            if trouble == "deletion":
                self.delete_one()
            if trouble == "insertion":
                self.add()
            self._answers[page] = self._build_page(asked, page, trouble)
            return self._answers[page]

    def _build_page(self, asked, page, trouble):
        design, size = self.design, self.design.page_size
        rows, start = self._select(asked, page)
        if start >= len(rows) > 0 and design.past_end in (400, 500, "last page") and not design.declares_end:
            self.weather.has_ended_like_a_limit |= len(rows) % min(size, len(rows)) == 0
        if start >= len(rows) > 0 and design.past_end == "last page":
            start = (len(rows) - 1) // size * size
        elif start and start >= len(rows) and isinstance(design.past_end, int):
            return Answer(status=design.past_end)
        due = rows[start : start + size]
        has_more = start + size < len(rows) and trouble != "early end"
        # A first page that says in so many words that there is nothing, and has no total, is believed.
        is_uncounted = design.way == "revision" or design.total in ("absent", "pages", "capped pages")
        would_be_believed = design.has_more and not (has_more or start) and is_uncounted
        sent = [] if trouble in ("empty", "early end") and not would_be_believed else due
        has_more = start + size < len(rows) if would_be_believed else has_more
        if trouble == "unstable sort":
            sent = self._random.sample(rows, len(rows))[start : start + size]
        body = {"items": [record.spell() for record in sent if not record.is_deleted], "more": has_more}
        totals = self._count(len(rows), start, len(sent))
        self._note_sent(start, len(sent), totals)
        headers = totals if design.totals_in_headers else {}
        if design.way == "revision":
            revision = due[-1].version if due else asked.get("since")
            body |= {"revision": revision, "removed": [record.sku for record in sent if record.is_deleted]}
        elif design.way == "scroll":
            body |= {"next": "s1"}
        elif "page" not in design.way and "offset" not in design.way:
            token = (f"after:{due[-1].place}" if design.is_keyset else f"from:{start + size}") if has_more else None
            link = token and f"{self.path}?{urlencode(asked | {'token': token})}"
            body |= {"next": token, "link": link}
            headers = headers | ({"X-Next": token, "Link": f'<{link}>; rel="next"'} if token else {})
        body = body if design.has_more else {key: value for key, value in body.items() if key != "more"}
        return Answer(body | ({} if design.totals_in_headers else totals), headers=headers)

    def _select(self, asked, page):
        """All that the request's filter matches, in order, and where its page starts."""
        since = asked.get("since")
        if self.design.way == "revision":
            rows = [record for record in self.records if record.version > int(since or 0)]
            return sorted(rows, key=lambda record: record.version), 0
        rows = [record for record in self.listed if not since or record.updated >= datetime.fromisoformat(since)]
        rows.sort(key=lambda record: record.place)
        if "page" in asked or self.design.way == "scroll":
            return rows, (page if "page" in asked else self._scroll) * self.design.page_size
        how, _, where = asked.get("token", f"from:{asked.get('skip', 0)}").partition(":")
        return rows, int(where) if how == "from" else sum(record.place <= float(where) for record in rows)

    def _count(self, records, start, on_page):
        size = self.design.page_size
        pages = math.ceil(records / size)
        return {
            "absent": {},
            "honest": {"total": records},
            "with pages": {"total": records, "total_pages": pages},
            "first page only": {} if start else {"total": records},
            "what remains": {"total": max(records - start, 0)},
            "pages": {"total_pages": pages},
            "capped": {"total": min(records, 4)},
            "capped pages": {"total_pages": min(pages, 2)},
            "zero": {"total": 0},
            "this page": {"total": on_page},
            "too low": {"total": max(records - 1, 0)},
            "too high": {"total": records + 1},
        }[self.design.total]

    def _note_sent(self, start, count, totals):
        key = len(self._sent) if self.design.way == "revision" else start
        self._sent = {earlier: sent for earlier, sent in self._sent.items() if earlier[0] < key}
        self._sent[key, totals.get("total")] = count
        if self.design.total in FALSE_TOTALS:
            is_met = sum(self._sent.values()) in {claim for _, claim in self._sent}
            (self.weather.false_totals_met.add if is_met else self.weather.false_totals_met.discard)(self.path)
