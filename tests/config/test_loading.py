import re
import traceback
from pathlib import Path

import pytest

from resources.config.loader import load_config
from resources.errors import ConfigError
from resources.settings.environment import Environment

GOOD = """\
timezone: Europe/Moscow
sources:
  acme:
    connector: rest
    base_url: http://127.0.0.1:9/v1
    auth: {type: query, name: api_key}
    credentials:
      main: {token: s3cret-value}
    catalog:
      cron: "0 2 * * *"
      path: /products
      records: items
      cursor: {kind: page_offset, param: page}
      fields: {sku: art, name: title}
"""


def load(content):
    Path("ingest.yaml").write_bytes(content.encode() if isinstance(content, str) else content)
    return load_config(Environment.load())


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        ("base_url", "baseurl", "line 5: sources.acme.baseurl is not a known key. Did you mean `base_url`?"),
        ("sources", "Sources", "line 2: Sources is not a known key. Did you mean `sources`?"),
        ("rest", "resst", "line 4: sources.acme.connector is unknown. Did you mean `rest`?"),
        ("      records: items\n", "", "line 9: sources.acme.catalog.records is missing"),
        ("page_offset", "page_ofset", "catalog.cursor.kind is unknown. Did you mean `page_offset`?"),
        ("kind: page_offset, ", "", "catalog.cursor needs a `kind`"),
        (", param: page", "", "catalog.cursor needs either `param`"),
        ("param: page", "parm: page", "catalog.cursor.parm is not a known key. Did you mean `param`?"),
        ("0 2 * * *", "0 25 * * *", "line 10: sources.acme.catalog.cron is not a cron schedule"),
        ('"0 2 * * *"', "*/5 * * * *", "put quotes around"),
        ("name: title", "name: 'a..b'", "catalog.fields.name is not a JMESPath expression"),
        ("Europe/Moscow", "Europe/Moskow", "timezone is not a time zone. Did you mean `Europe/Moscow`?"),
        ("http://", "", "base_url is not a URL"),
        (", name: api_key", "", "auth.name is missing"),
        ("  acme:", "  ООО Ромашка:", "cannot name a source"),
        ("    connector", "\tconnector", "Use spaces"),
        ("    auth:", "    base_url: http://127.0.0.1:9\n    auth:", "line 6: this key repeats the one on line 5"),
        ("    auth:", "    rate_rps: 0,5\n    auth:", "rate_rps must be a number"),
        ("    auth:", "    rate_rps: 0\n    auth:", "rate_rps should be greater"),
        ("token: s3cret-value", "tokn: s3cret-value", "main.tokn is not a known key. Did you mean `token`?"),
        ("token: s3cret-value", "token:s3cret-value", "Put a space after the colon"),
        ("token: s3cret-value", "s3cret-value", "main.<key> is not a known key"),
        ("{token: s3cret-value}", "s3cret-value", "credentials.main must be a mapping"),
        ("token: s3cret-value", "token: *s3cret-value", "line 8"),
        ("token: s3cret-value", 'token: "s3cret-value', "not valid YAML"),
        ("name: api_key", "name: api_key, vaule: s3cret-value", "auth.vaule is not a known key"),
    ],
)
def test_mistake_names_the_file_the_key_and_the_fix_but_no_secret(old, new, expected):
    with pytest.raises(ConfigError, match=re.escape(expected)) as raised:
        load(GOOD.replace(old, new))
    assert str(raised.value).startswith(str(Path("ingest.yaml").absolute()))
    assert "s3cret" not in "".join(traceback.format_exception(raised.value))
    assert raised.value.__context__ is None


@pytest.mark.parametrize(
    "content",
    [
        GOOD.replace("\n", "\r\n").encode("utf-8-sig"),
        GOOD.encode("utf-16"),
        "---\n\n" + GOOD.replace("\n", "  \n\n"),
        GOOD.replace("rest", "REST").replace("page_offset", "Page-Offset").replace("query", "Query"),
        GOOD.replace("Europe/Moscow", "europe/moscow").replace("/v1", "/v1/"),
        GOOD.replace("connector: rest", "<<: {connector: rest, base_url: overridden}"),
    ],
)
def test_config_as_people_save_it_reads_the_same(content):
    assert load(content).sources == load(GOOD).sources


@pytest.mark.parametrize("typed", ["007", "no", "1e3", "1_000", "2026-01-01", "12:30"])
def test_values_are_not_reinterpreted(typed):
    source = load(GOOD.replace("s3cret-value", typed)).sources["acme"]
    assert source.get_credential("main").values == {"token": typed}


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        (b"#" * 2_000_000, "over 1 MiB"),
        (b"a: " + b"[" * 50_000, "20 levels"),
        (b"a: &a [*a]", "alias that contains itself"),
        (
            b"a0: &a0 [x]\n" + b"".join(b"a%d: &a%d [%s]\n" % (n + 1, n + 1, b"*a%d, " % n * 9) for n in range(9)),
            "values",
        ),
        ("# Настройки".encode("cp1251"), "Save it as UTF-8"),
        (b"- a", "the top level must be a mapping"),
    ],
    ids=["large", "deep", "recursive", "multiplying", "cp1251", "a list"],
)
def test_file_that_is_no_config_is_refused(content, expected):
    with pytest.raises(ConfigError, match=expected):
        load(content)


def test_every_top_level_key_is_optional():
    assert load("").sources == load("sources:\n").sources == {}


def test_named_connector_has_both_kinds_and_a_default_partition():
    config = load("sources: {iek: {connector: iek}}")
    assert [str(partition) for partition in config.partitions] == ["iek/catalog/default", "iek/commerce/default"]
    assert [config.get_policy(partition).stale_threshold_seconds for partition in config.partitions] == [14400, 900]


def test_names_that_would_collide_are_refused():
    with pytest.raises(ConfigError, match="differs from `a-b` only"):
        load("sources: {a-b: {connector: iek}, A_B: {connector: iek}}")


def test_missing_secret_fails_only_its_own_credential():
    source = load(GOOD.replace("      main:", '      other: {token: "${NOT_SET}"}\n      main:')).sources["acme"]
    assert source.get_credential("main").require("token") == "s3cret-value"
    with pytest.raises(ConfigError, match=r"credentials\.other\.token needs the variable NOT_SET"):
        source.get_credential("other")


def test_dotenv_beside_the_config_is_read_and_the_environment_wins(monkeypatch):
    Path(".env").write_bytes("\ufeffA='p$a ${B}#'\r\nexport B=file\r\n".encode())
    monkeypatch.setenv("B", "process")
    source = load(GOOD.replace("s3cret-value", '"${A}/${B}"')).sources["acme"]
    assert source.get_credential("main").require("token") == "p$a ${B}#/process"
    assert "process" not in repr(source)


def test_page_size_from_a_variable_counts_as_a_setting(monkeypatch):
    fingerprints = []
    for size in ("500", "100"):
        monkeypatch.setenv("SIZE", size)
        fingerprints.append(
            load(GOOD + '      params: {size: "${SIZE}"}').sources["acme"].fingerprint_settings("catalog")
        )
    assert fingerprints[0] != fingerprints[1]


def test_default_rates_are_nine_tenths_of_the_published_limits():
    config = load("sources: {etm: {connector: etm}, russvet: {connector: russvet}, dkc: {connector: dkc}}")
    assert {name: source.rate_rps for name, source in config.sources.items()} == {"etm": 0.9, "russvet": 4.5, "dkc": 5}


def test_unset_variable_where_a_number_belongs_is_named():
    with pytest.raises(ConfigError, match="not set: RATE"):
        load('sources: {iek: {connector: iek, rate_rps: "${RATE}"}}')
