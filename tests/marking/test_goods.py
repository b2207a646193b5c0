"""What the registry says of the goods, and the rules that watch our own."""

from datetime import UTC, datetime, timedelta

import pytest
from typer.testing import CliRunner

from ingestion_assets.cli.main import app
from ingestion_assets.marking.untrack import untrack_import
from ingestion_assets.operations.alerts import Outbox
from ingestion_assets.operations.problems.review import review_problems
from tests.support.codes import INTRODUCED, RETIRED, make_box, make_codes, pack

A, B, C, D = make_codes(4)
BOX = make_box(1)
OURS = ["0000000001"]
MILK = INTRODUCED | {"productName": "Молоко", "productGroup": "milk", "gtin": "2000000000015"}
SOLD = INTRODUCED | {"ownerInn": "0000000002"}
BLOCKED = INTRODUCED | {"ogvs": ["RPN"]}
FACTS = "SELECT gtin, product_name, product_group, package_type, expires_at FROM marking_codes WHERE cis = :cis"


def expire_in(days, state=MILK):
    return state | {"expirationDate": (datetime.now(UTC) + timedelta(days=days)).isoformat()}


def check_next_day(codes, states):
    codes.states |= states
    codes.pass_time()
    codes.check()


@pytest.mark.slow
def test_facts_follow_the_registry_and_add_no_history(project, codes):
    codes.add([A, B, BOX])
    check_next_day(codes, {A: MILK, B: MILK, BOX: pack([A, C])})
    assert project.column("SELECT count(*) FROM marking_goods WHERE product_name = 'Молоко'") == [1]
    assert project.sql(FACTS, cis=A) == [("02000000000015", "Молоко", "milk", "UNIT", None)]
    history = project.sql("SELECT * FROM marking_code_history ORDER BY cis")

    renamed = MILK | {"productName": "Кефир", "expirationDate": "2030-01-02T03:00:00.000Z"}
    check_next_day(codes, {A: renamed, BOX: pack([B, A])})

    assert project.sql(FACTS, cis=A) == [
        ("02000000000015", "Кефир", "milk", "UNIT", datetime(2030, 1, 2, 3, tzinfo=UTC))
    ]
    assert project.sql(FACTS, cis=B)[0][1] == "Молоко"
    assert project.sql("SELECT parent, cis FROM marking_contents ORDER BY 2") == [(BOX, A), (BOX, B)]
    assert project.sql("SELECT * FROM marking_code_history ORDER BY cis") == history
    assert project.sql("TABLE marking_changes") == []
    shown = {code: CliRunner().invoke(app, ["codes", "show", code]).stdout for code in (A, BOX)}
    assert f"In the box {BOX}" in shown[A]
    assert f"expires {datetime(2030, 1, 2, 3, tzinfo=UTC).astimezone():%Y-%m-%d %H:%M %Z}" in shown[A]
    assert f"It holds 2 codes:\n  {A}  INTRODUCED\n  {B}" in shown[BOX]

    check_next_day(codes, {A: MILK, BOX: pack([])})
    assert (project.sql(FACTS, cis=A)[0][1::3], project.sql("TABLE marking_contents")) == (("Молоко", None), [])


@pytest.mark.parametrize("loses_memo", [False, True])
def test_same_facts_in_other_bytes_write_nothing_per_code(project, codes, loses_memo):
    codes.configure(own_inns=OURS)
    codes.add([A, B, BOX])
    check_next_day(codes, {A: expire_in(3), BOX: pack([A, B])})
    tables = ("code", "state", "fact", "goods", "warning")
    versions = " UNION ALL ".join(f"SELECT CAST(ctid AS text), CAST(xmin AS text) FROM marking_{t}" for t in tables)
    before = project.sql(versions)
    if loses_memo:
        project.sql("DELETE FROM marking_memo")
    check_next_day(codes, {A: codes.states[A] | {"brand": "?"}, BOX: pack([B, A])})
    assert project.sql(versions) == before


def test_facts_of_the_wrong_type_stop_nothing(project, codes):
    codes.add([A])
    check_next_day(codes, {A: INTRODUCED | {"productName": ["\x00"], "child": [None, 7], "expirationDate": {"a": 1}}})
    assert (codes.count(), project.column("SELECT cis FROM marking_contents")) == ({"PROCESSED": 1}, ["7"])


def list_warnings(project):
    return project.sql("SELECT cis, rule FROM marking_warnings ORDER BY 1, 2")


@pytest.mark.slow
@pytest.mark.parametrize(
    ("settings", "before", "after", "rules"),
    [
        ({}, INTRODUCED, BLOCKED, ["blocked"]),
        ({}, BLOCKED, INTRODUCED, []),
        ({}, SOLD, SOLD | {"ogvs": ["RPN"]}, []),
        ({}, INTRODUCED, SOLD, ["owner_changed"]),
        ({}, SOLD, INTRODUCED, []),
        ({}, INTRODUCED, {"status": "RETIRED"}, []),
        ({}, expire_in(29), expire_in(29), ["expiring"]),
        ({}, expire_in(31), expire_in(31), []),
        ({}, expire_in(-1), expire_in(-1, RETIRED), []),
        ({"expiry_warning_days": 3}, MILK, expire_in(4), []),
        ({"alert_on": ["expiring"]}, INTRODUCED, expire_in(1, BLOCKED), ["expiring"]),
        ({"watched_statuses": ["applied"]}, INTRODUCED, BLOCKED, []),
        ({"alert_statuses": ["retired"]}, INTRODUCED, RETIRED, ["status_changed"]),
        ({"alert_statuses": ["NOT_FOUND"]}, INTRODUCED, None, ["status_changed"]),
        ({"final_statuses": ["RETIRED"]}, BLOCKED, RETIRED, []),
        ({"own_inns": []}, INTRODUCED, BLOCKED, []),
    ],
)
def test_watch_rules(project, codes, settings, before, after, rules):
    codes.configure(**{"own_inns": OURS} | settings)
    codes.add([A])
    check_next_day(codes, {A: before})
    check_next_day(codes, {A: after})
    assert list_warnings(project) == [(A, rule) for rule in rules]


@pytest.mark.slow
def test_pass_with_news_sends_one_digest_by_product(project, codes):
    codes.configure(own_inns=OURS, batch_size=5)
    (import_id,) = codes.load("codes.txt", "\n".join(many := make_codes(40))).import_ids
    outbox = Outbox()

    def take_messages():
        outbox.pending = []
        outbox.follow(review_problems(project.engine, project.config).problems, project.config.operations)
        return [letter.message for letter in outbox.pending]

    check_next_day(codes, {})
    assert take_messages() == []
    check_next_day(codes, dict.fromkeys(many[:30], expire_in(3)) | dict.fromkeys(many[30:33], BLOCKED))
    (digest,) = take_messages()
    assert digest.title == "Alert: 33 warnings about our marking codes"
    assert (
        "Blocked: 3, of which 3 new (Светильник (демо): 3). Expiring or expired: 30, of which 30 new (Молоко: 30)."
        in (digest.body)
    )
    assert "ingest.marking_warnings" in digest.body
    check_next_day(codes, {many[0]: RETIRED})
    assert take_messages() == []
    check_next_day(codes, {many[39]: SOLD})
    assert ["Changed owner: 1, of which 1 new" in message.body for message in take_messages()] == [True]
    untrack_import(project.engine, import_id)
    assert ([message.title[:9] for message in take_messages()], list_warnings(project)) == (["Recovered"], [])
