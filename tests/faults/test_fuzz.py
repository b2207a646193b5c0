"""Each parser gives a result or refuses in our words, in bounded time and memory. `make fuzz` goes on for longer."""

import io
import itertools
import re
import resource
import signal
import time
import traceback
from collections import Counter
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from functools import cache, partial
from json import dumps
from pathlib import Path
from random import Random
from zoneinfo import ZoneInfo

import httpx
import psutil
import pytest

from ingestion_assets.demo.simulator import serve
from ingestion_assets.marking.codes import canonicalize
from ingestion_assets.marking.deliveries.delivery import read_delivery
from ingestion_assets.marking.deliveries.scan import read_scan
from ingestion_assets.marking.imports.importer import Importer
from ingestion_assets.offers.quotes.buyer_list import parse_list
from ingestion_assets.sweeps.records import map_records, read_records
from ingestion_assets.sweeps.storage import stage
from resources.config.loader import load_config
from resources.errors import BadRecordError, IngestError
from resources.formats import dates, json
from resources.formats.expressions import Expression
from resources.formats.mime import Headers
from resources.http.pacing import parse_retry_after
from resources.http.replies import Body, ReplyReader, find_next_link
from resources.registry.answers import read_answers, read_items
from resources.registry.settings import CodeRules
from resources.settings.cron import check_cron, list_ticks
from resources.settings.environment import Environment
from resources.sources import values
from resources.sources.file.connector import build_mapper, build_reader
from resources.sources.file.readers import Clock, Notes
from resources.sources.file.settings import FileSettings
from tests.faults.mutator import mutate
from tests.faults.samples import SAMPLES
from tests.marking.test_import import CODES
from tests.support.stage import Stage

pytestmark = pytest.mark.slow

MAX_CPU_SECONDS = 10
MAX_MORE_BYTES = 600 * 1024**2
QUICK_INPUTS = {"code": 5000, "values": 200, "mime": 100, "http_header": 200}
ZONE = ZoneInfo("Europe/Moscow")

_OPTIONAL = {"quantity": "Остаток", "unit": "Ед.", "vat_rate": "НДС", "pack_size": "Упаковка"}
_COLUMNS = {field: {"title": title, "optional": True} for field, title in _OPTIONAL.items()}
BLOCKS = {
    "table": {
        "catalog": {"fields": {"sku": "Артикул", "name": "Наименование", "article": "Артикул"}},
        "commerce": {"fields": {"sku": "Артикул", "price": "Цена", **_COLUMNS}},
    },
    "json": {
        "catalog": {"records": "data.items", "fields": {"sku": "code", "name": "name"}},
        "commerce": {"records": "data.items", "fields": {"sku": "code", "price": "price", "quantity": "stock"}},
    },
    "xml": {
        "catalog": {"records": "yml_catalog.shop.offers.offer", "fields": {"sku": '"@id"', "name": "name"}},
        "commerce": {"records": "yml_catalog.shop.offers.offer[?price]", "fields": {"sku": '"@id"', "price": "price"}},
    },
}


@cache
def declare(format):
    settings = FileSettings.model_validate({"connector": "file", "url": "a", "format": format} | BLOCKS.get(format, {}))
    return settings, {kind: build_mapper(settings, kind) for kind in ("catalog", "commerce")}


def read_file(format, content):
    settings, mappers = declare(format)
    for kind, mapper in mappers.items():
        reader = build_reader(settings, kind, None, Clock(datetime.now(UTC), ZONE))
        records = reader.read("a", io.BytesIO(content), Notes())
        while page := list(itertools.islice(records, 1000)):
            map_records(mapper, page)


def read_json(content):
    """Streaming it must give the records that decoding it whole does."""
    with suppress(ValueError):
        whole = json.decode(content)
        if isinstance(whole, list):
            assert list(json.JsonStream(io.StringIO(content.decode("utf-8-sig")), ())) == whole
    read_file("json", content)


def read_values(content):
    text = content.decode(errors="replace")
    parsers = (values.parse_price, values.parse_quantity, values.parse_positive, values.parse_vat_rate)
    for parse, separator in itertools.product(parsers, (None, ".", ",")):
        with suppress(BadRecordError):
            parse(text, "price", separator)
    values.read_price_unit(text), values.split_currency(text), values.split_unit(text, None), values.read_code(text)
    dates.read_day(text), dates.read_moment(text, ZONE)
    for date_format in (None, "unix", "%d.%m.%Y %H:%M"):
        if newest := dates.find_newest([text], ZONE, date_format):
            dates.format_date_like(datetime.now(UTC), newest, ZONE)
    with suppress(BadRecordError):
        values.parse_order_quantity(text)
    values.divide_price(values.parse_price(values.read_price(text)[0], "price").number, text)


def read_headers(content):
    headers = Headers(content)
    return headers.sender, headers.subject.encode(), headers.sent_at, headers.has_failed_dmarc, headers.file_name


def read_code(content):
    """What is accepted comes out in a form that stays as it is."""
    for rules in (CodeRules(free_form_aggregates=True), CodeRules()):
        code = canonicalize(content.decode(errors="replace"), rules)
        assert code.isascii()
        assert code.isprintable()
        has_serial = bool(re.match(r"01\d{14}21", code))  # Only a separator says where an unusual one ends.
        assert canonicalize(code + "\x1d93Qw1z" * has_serial, rules) == code


def receive(content):
    return Body(httpx.Response(200, content=content, request=httpx.Request("GET", "http://127.0.0.1")), 60)


def read_reply(content):
    reader = ReplyReader(format="xml" if content.startswith(b"<") else "json", may_cut=len(content) % 2 == 0)
    reply = reader.read(receive(content), Expression("data.items"))
    assert len(list(reply.records)) == reply.record_count


def read_http_header(content):
    find_next_link(text := content.decode("latin-1"))
    seconds = parse_retry_after(text)
    assert seconds is None or seconds > 0


def read_registry(content):
    read_answers(read_items(receive(content))[1], dict.fromkeys(CODES), ZONE)


def read_expression(content):
    with suppress(ValueError):
        expression = Expression(content.decode(), is_for_xml=len(content) % 2 == 0)
        expression.list_names(), expression.list_starts(), expression.search(json.decode(SAMPLES["json"][0]))


def read_cron(content):
    """One that is accepted ticks."""
    try:
        cron = check_cron(content.decode())
    except ValueError:
        raise IngestError from None
    next(list_ticks(cron, datetime(2026, 3, 1, tzinfo=ZONE)))


def save(content):
    Path("input").write_bytes(content)
    return Path("input")


PARSERS = {
    **dict.fromkeys(("csv", "xlsx", "xls", "ods", "html", "excel_xml"), partial(read_file, "table")),
    **{format: partial(read_file, format) for format in ("yml", "google_merchant", "bmecat", "commerceml", "xml")},
    "json": read_json,
    "reply": read_reply,
    "http_header": read_http_header,
    "registry": read_registry,
    "config": lambda content: load_config(Environment(save(content), Path(), {"WORD": "secret"})),
    "expression": read_expression,
    "cron": read_cron,
    "values": read_values,
    "mime": read_headers,
    "code": read_code,
    "scan": lambda content: read_scan(save(content), CodeRules()),
    "buyer_list": partial(parse_list, "a"),
}


class Hang(BaseException):
    """No parser catches it."""


@contextmanager
def limit_resources():
    def interrupt(*_):
        raise Hang

    usual_handler, usual_limits = signal.signal(signal.SIGPROF, interrupt), resource.getrlimit(resource.RLIMIT_AS)
    resource.setrlimit(resource.RLIMIT_AS, (psutil.Process().memory_info().vms + MAX_MORE_BYTES, usual_limits[1]))
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_PROF, 0)
        signal.signal(signal.SIGPROF, usual_handler)
        resource.setrlimit(resource.RLIMIT_AS, usual_limits)


def fuzz(name, parse, samples, config):
    """A fixed number of seeded inputs, and then more for as many seconds of CPU as `--fuzz-seconds` says."""
    deadline, outcomes, failures = time.process_time() + config.getoption("fuzz_seconds"), Counter(), {}
    with limit_resources():
        while (number := outcomes.total()) < QUICK_INPUTS.get(name, 50) or time.process_time() < deadline:
            signal.setitimer(signal.ITIMER_PROF, MAX_CPU_SECONDS)
            random = Random(f"{config.getoption('seed')}/{number}")
            content = mutate(random, random.choice(samples))
            try:
                parse(content)
                outcomes["read"] += 1
            except IngestError:
                outcomes["refused"] += 1
            except (Exception, Hang) as error:
                outcomes["failed"] += 1
                place = type(error), *(frame[:2] for frame in traceback.extract_tb(error.__traceback__)[-2:])
                if place not in failures:
                    (path := Path(f"{name}-{number}").absolute()).write_bytes(content)
                    failures[place] = f"{path}\n{traceback.format_exc(-6)[:3000]}"
    print(f"{name}: {dict(outcomes)}")
    if failures:
        pytest.fail("\n".join(failures.values()), pytrace=False)
    assert outcomes["read"], "Nothing got past the first check."


@pytest.mark.filterwarnings("ignore:deprecated string literal")
@pytest.mark.parametrize("name", PARSERS)
def test_parser_reads_or_refuses(name, pytestconfig, monkeypatch):
    monkeypatch.setattr(json, "_READ_CHARACTERS", 200)  # So that a short document has seams too.
    fuzz(name, PARSERS[name], SAMPLES[name], pytestconfig)


@pytest.mark.parametrize("name", ["etm", "iek", "russvet", "dkc", "systeme"])
def test_connector_maps_or_quarantines(project, name, pytestconfig, monkeypatch):
    """Its samples are the records of a real sweep."""
    samples, readers = [], {}

    def note(connector, records, listing, **options):
        samples.extend(dumps([record], default=float).encode() for record in records[:2])
        readers[connector.kind, listing] = partial(read_records, connector, listing=listing, **options)
        return read_records(connector, records, listing, **options)

    def read(content):
        records = ReplyReader().read(receive(content), Expression("@")).records
        records = list(json.join_into(records, {"stores": {}}))  # IEK's connector does, so no reply can spoil it.
        for read_listing in readers.values():
            read_listing(records)

    monkeypatch.setattr(stage, "read_records", note)
    with serve(shop := Stage(project, name, {}, goods=5)) as shop.url:
        shop.declare()
        shop.sweep_both()
    fuzz(name, read, samples, pytestconfig)


@pytest.mark.parametrize("name", ["code_list", "upd"])
def test_importer_imports_or_refuses(project, name, pytestconfig):
    importer = Importer(project.engine, CodeRules())

    def load(content):
        for import_id in importer.import_file(save(content)).import_ids:
            read_delivery(project.engine, import_id, CodeRules())

    fuzz(name, load, SAMPLES[name], pytestconfig)
    assert min(importer.counts.values()) > 0
    assert project.column("SELECT count(*) FROM marking_codes") == [importer.counts["added"]]
