import sys
import time
from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import pytest

from ingestion_assets.marking.answers import find_next_due_time, save_answers
from ingestion_assets.marking.queue import approve_vanished_codes, make_all_due, read_backlog, retry_failed_codes
from resources.errors import IngestError
from resources.registry.answers import State
from tests.support.codes import INTRODUCED, RETIRED, make_codes
from tests.support.supplier import Answer

SIGN = "import base64, pathlib, sys; a = sys.argv; "
SIGNERS = {
    "pipes": [SIGN + "print(base64.encodebytes(b'demo-secret:' + sys.stdin.buffer.read()).decode())"],
    "files": [
        SIGN + "pathlib.Path(a[2]).write_bytes(base64.b64encode(b'demo-secret:' + open(a[1], 'rb').read()))",
        "{in}",
        "{out}",
    ],
}


def test_replies_as_the_manual_describes_them(project, codes, supplier):
    found, missing = codes.add(["0104609990000012215Kq7mZx2Lp9Rt", "0104609990000012215NoSuchCode01"])
    info = {"requestedCis": found, "cis": "normalised", "productName": "Футболка", "ownerInn": "0000000002"}
    items = [
        {
            "cisInfo": {"requestedCis": missing, "cis": missing, "gtin": ""},
            "errorMessage": "КМ/КИ не найден",
            "errorCode": "404",
        },
        {"cisInfo": info | {"status": "INTRODUCED", "statusEx": "EMPTY", "markWithdraw": False}, "errorMessage": ""},
    ]
    supplier.answer = lambda request: items
    codes.configure(base_url=supplier.url, auth={"type": "token", "token": "given-token"}, pg="lp")
    codes.check()
    (request,) = supplier.requests
    assert (request.path, request.params, request.headers["Authorization"]) == (
        "/cises/info",
        {"pg": "lp"},
        "Bearer given-token",
    )
    assert project.sql("SELECT cis, record_status, status, status_ex, owner_inn FROM marking_codes ORDER BY cis") == [
        (found, "PROCESSED", "INTRODUCED", None, "0000000002"),
        (missing, "PROCESSED", "NOT_FOUND", None, None),
    ]


@pytest.mark.slow
@pytest.mark.parametrize("switch", ["mix_is_404", "doubles_items", "numeric_error_code"])
def test_history_follows_each_change_and_nothing_else(project, codes, switch):
    setattr(codes.registry, switch, True)
    code, _ = codes.add(make_codes(2))
    sold_on = INTRODUCED | {"ownerInn": "0000000002"}
    for state in (
        None,
        None,
        INTRODUCED,
        INTRODUCED | {"statusEx": "", "productName": "renamed"},
        sold_on,
        RETIRED,
        sold_on,
    ):
        codes.states[code] = state
        codes.check()
        codes.pass_time()
    assert project.sql(
        "SELECT lifecycle_num, is_current, status FROM marking_code_history WHERE cis = :c ORDER BY 1", c=code
    ) == [
        (1, False, "NOT_FOUND"),
        (2, False, "INTRODUCED"),
        (3, False, "INTRODUCED"),
        (4, False, "RETIRED"),
        (5, True, "INTRODUCED"),
    ]
    changes = "SELECT from_status, to_status, old_owner_inn, new_owner_inn FROM marking_changes ORDER BY changed_at"
    assert project.sql(changes)[1] == ("INTRODUCED", "INTRODUCED", "0000000001", "0000000002")
    assert read_backlog(project.engine).by_status == {"INTRODUCED": 2}


@pytest.mark.slow
def test_once_a_day_and_an_unchanged_answer_writes_nothing_per_code(project, codes):
    codes.add(make_codes(50))
    versions = "SELECT CAST(xmin AS text) FROM marking_code UNION ALL SELECT CAST(xmin AS text) FROM marking_state"
    assert [codes.check()["checked"] for _ in range(2)] == [50, 0]
    before = project.column(versions)
    codes.pass_time()
    assert [codes.check()["checked"] for _ in range(2)] == [50, 0]
    make_all_due(project.engine)
    assert [codes.check()["checked"] for _ in range(2)] == [50, 0]
    assert project.column(versions) == before


@pytest.mark.parametrize(
    ("zone", "checked_at", "days", "due_at"),
    [
        ("Europe/Moscow", "2026-03-01T20:59Z", 1, "2026-03-01T21:00Z"),
        ("Europe/Moscow", "2026-03-01T21:00Z", 3, "2026-03-04T21:00Z"),
        ("Europe/Berlin", "2026-03-29T00:30Z", 1, "2026-03-29T22:00Z"),
    ],
)
def test_day_ends_in_the_configured_zone(zone, checked_at, days, due_at):
    assert find_next_due_time(datetime.fromisoformat(checked_at), days, ZoneInfo(zone)) == datetime.fromisoformat(
        due_at
    )


@pytest.mark.slow
def test_final_status_is_not_rechecked_while_it_is_listed(codes):
    early, late, other = codes.add(make_codes(3))
    codes.states[early] = RETIRED
    codes.check()
    codes.states[late] = RETIRED
    codes.configure(final_statuses=["retired"])
    for _ in range(3):
        codes.pass_time()
        codes.check()
    assert codes.registry.asked == {early: 1, late: 2, other: 4}
    codes.configure()
    assert codes.queue.has_due("repeat")
    assert codes.check()["checked"] == 2


@pytest.mark.slow
def test_codes_that_trickled_in_are_rechecked_together(codes):
    codes.configure(batch_size=5, workers=1)
    for code in make_codes(10):
        codes.add([code])
        codes.check()
    codes.pass_time()
    codes.registry.counts.clear()
    assert (codes.check()["checked"], codes.registry.counts["requests"]) == (10, 2)


def test_late_worker_changes_nothing(project, codes):
    (code,) = codes.add(make_codes(1))
    late = codes.queue.claim("new")
    assert (codes.count(), codes.queue.claim("new")) == ({"PROCESSING": 1}, None)
    codes.pass_time("2 minutes")
    codes.states[code] = RETIRED
    codes.check()
    assert save_answers(project.engine, codes.marking, late, {code: State("INTRODUCED")}, hold=False) == {"late": 1}
    assert codes.list_history(code) == ["RETIRED"]


@pytest.mark.slow
def test_slow_call_keeps_its_lease_and_no_transaction_open(project, codes):
    codes.configure(lease_seconds=5, workers=1)
    codes.add(make_codes(1))
    open_transactions = []

    def answer_slowly(code):
        time.sleep(6)
        old = (
            "SELECT 1 FROM pg_stat_activity WHERE datname = current_database() AND xact_start < now() - interval '2 s'"
        )
        open_transactions.extend(project.sql(old))
        return INTRODUCED

    codes.registry.describe = answer_slowly
    assert (codes.check(), open_transactions) == ({"checked": 1}, [])


@pytest.mark.slow
@pytest.mark.parametrize("plain_errors", [False, True])
def test_poison_code_is_isolated_and_retried(project, codes, caplog, plain_errors):
    poison = codes.add(make_codes(1000))[617]
    codes.registry.poison, codes.registry.plain_errors = {poison}, plain_errors
    assert codes.check() == {"checked": 999, "failed": 1}
    assert codes.count() == {"PROCESSED": 999, "ERROR": 1}
    assert "Некорректный запрос" in project.column("SELECT error FROM marking_errors WHERE cis = :c", c=poison)[0]
    assert poison in caplog.text

    for wait, failed in (("0", 0), ("61 s", 1), ("61 s", 0)):
        codes.pass_time(wait)
        assert codes.check()["failed"] == failed
    codes.registry.poison = set()
    retry_failed_codes(project.engine)
    codes.check()
    assert codes.count() == {"PROCESSED": 1000}


@pytest.mark.slow
def test_code_that_crashes_the_registry_is_isolated_too(codes):
    codes.registry.poison, codes.registry.poison_status = {codes.add(make_codes(100))[17]}, 500
    assert codes.check() == {"checked": 99, "failed": 1}


@pytest.mark.slow
@pytest.mark.parametrize("answer", [Answer(status=400), Answer(status=500), Answer([])])
def test_registry_that_answers_about_nothing_is_an_outage(project, codes, supplier, answer):
    codes.configure(base_url=supplier.url)
    codes.add(make_codes(1000))
    supplier.answer = lambda request: answer
    with pytest.raises(IngestError, match="the rest stay due"):
        codes.check()
    assert (codes.count(), project.column("SELECT attempts FROM marking_batch")) == ({"NEW": 1000}, [0])
    assert len(supplier.requests) <= 41


@pytest.mark.slow
def test_omitted_code_is_not_checked_and_keeps_its_time(project, codes):
    omitted, _ = codes.add(make_codes(2))
    codes.check()
    codes.registry.omitted = {omitted}
    for _ in range(3):
        codes.pass_time()
        assert codes.check() == {"checked": 1, "omitted": 1}
    assert project.sql("SELECT cis FROM marking_errors WHERE checked_at < now() - interval '3 days'") == [(omitted,)]
    assert codes.list_history(omitted) == ["INTRODUCED"]


@pytest.mark.slow
@pytest.mark.parametrize("status", [503, 404, 403, 429])
def test_outage_uses_up_no_attempts(project, codes, status):
    codes.configure(batch_size=2, workers=2)
    codes.add(make_codes(20))
    codes.registry.outage_status = status
    for _ in range(2):
        with pytest.raises(IngestError, match="the rest stay due"):
            codes.check()
        codes.pass_time("30 minutes")
    assert (codes.count(), project.column("SELECT max(attempts) FROM marking_batch")) == ({"NEW": 20}, [0])
    codes.registry.outage_status = None
    assert codes.check()["checked"] == 20


@pytest.mark.slow
@pytest.mark.parametrize(("count", "held"), [(10, 0), (20, 0), (21, 21), (100, 100)])
def test_codes_that_vanish_in_bulk_are_held_until_approved(project, codes, count, held):
    known = codes.add(make_codes(100))
    codes.check()
    codes.states = dict.fromkeys(known[:count])
    for _ in range(2):
        codes.pass_time()
        codes.check()
        assert (read_backlog(project.engine).held, codes.count("status").get("NOT_FOUND", 0)) == (held, count - held)
    approve_vanished_codes(project.engine)
    codes.check()
    assert (read_backlog(project.engine).held, codes.count("status")["NOT_FOUND"]) == (0, count)


@pytest.mark.slow
def test_approved_codes_that_then_fail_are_counted_as_failed(project, codes):
    known = codes.add(make_codes(50))
    codes.check()
    codes.states = dict.fromkeys(known)
    codes.pass_time()
    codes.check()
    approve_vanished_codes(project.engine)
    codes.states = {code: {"status": None} for code in known}
    codes.check()
    assert read_backlog(project.engine).errors == 50


@pytest.mark.slow
@pytest.mark.parametrize(
    ("signer", "token_kind", "no_date"), [("pipes", "uuid", False), ("files", "jwt", False), ("pipes", "uuid", True)]
)
def test_signer(project, codes, signer, token_kind, no_date):
    codes.registry.token_seconds, codes.registry.omits_expire_date = 3600, no_date
    codes.configure(
        batch_size=1,
        auth={"type": "signer", "command": [sys.executable, "-c", *SIGNERS[signer]], "token_kind": token_kind},
    )
    codes.add(make_codes(20))
    assert (codes.check()["checked"], codes.registry.counts["sign-ins"]) == (20, 1)
    assert project.column("SELECT round(extract(epoch FROM expires_at - now()) / 3600) FROM token") == [
        10 if no_date else 1
    ]


@pytest.mark.parametrize(
    ("auth", "expected"),
    [
        ({"type": "signer", "command": "no-such-signer; touch ran"}, "cannot be run"),
        (
            {"type": "signer", "command": [sys.executable, "-c", "import sys; sys.exit(sys.argv[1])", "${PIN}"]},
            r"exited with 1: \$\{PIN\}",
        ),
        ({"type": "token", "token": "${PIN}"}, "rejects the token"),
        ({"type": "token", "token": "${NOT_SET}"}, "needs the variable NOT_SET"),
    ],
)
def test_auth_that_fails_says_why_without_the_secret(project, codes, monkeypatch, auth, expected):
    monkeypatch.setenv("PIN", "s3cret-pin")
    codes.configure(auth=auth)
    codes.add(make_codes(1))
    with pytest.raises(IngestError, match=expected) as raised:
        codes.check()
    assert "s3cret" not in str(raised.value) + project.dump()
    assert (codes.count(), (project.folder / "ran").exists()) == ({"NEW": 1}, False)


def test_gateways_verb_fields_and_zone_are_configurable(project, codes, supplier):
    valid_to = (datetime.now(UTC) + timedelta(hours=2)).astimezone(ZoneInfo("Asia/Omsk")).strftime("%d.%m.%Y %H:%M:%S")
    supplier.answer = lambda request: (
        {"data": {"key": "demo-secret", "until": valid_to}} if request.method == "POST" else Answer(status=405)
    )
    fields = {"token_field": "data.key", "valid_to_field": "data.until", "timezone": "Asia/Omsk"}
    codes.configure(auth={"type": "gateway", "url": supplier.url, "method": "POST", **fields})
    codes.add(make_codes(1))
    assert codes.check()["checked"] == 1
    assert project.column("SELECT round(extract(epoch FROM expires_at - now()) / 3600) FROM token") == [2]


@pytest.mark.slow
def test_revoked_token_is_renewed_once_for_all_workers(codes):
    codes.registry.revokes_older_tokens = True
    codes.configure(batch_size=1)
    codes.add(make_codes(30))
    codes.check()
    codes.registry.tokens.clear()
    codes.pass_time()
    assert (codes.check()["checked"], codes.registry.counts["sign-ins"]) == (30, 2)
