"""A rejected secret is not sent again unasked."""

import hashlib

import pytest

from ingestion_assets import build_definitions
from ingestion_assets.runs.failures import Account
from resources.errors import IngestError
from tests.support.codes import make_codes
from tests.support.supplier import Answer

pytestmark = pytest.mark.slow

HOURLY = {"cron": "0 * * * *"}
SCHEDULED = {"dagster/schedule_name": "acme_commerce_schedule"}


@pytest.fixture
def rejected(project, supplier, dagster, advance_clock):
    """The catalog of `main` has met a 401. Returns the definitions that a daemon loaded before that."""
    (project.folder / ".env").write_text("ACME_TOKEN=wrong-password\n")
    credentials = {"main": {"token": "${ACME_TOKEN}"}, "other": {"token": "another-key"}}
    project.declare(catalog=HOURLY, commerce=HOURLY, auth={"type": "bearer"}, credentials=credentials)
    loaded = build_definitions()
    supplier.serve(Answer("no", 401))
    assert not dagster.materialize(partition="main").success
    advance_clock(3600)
    return loaded


def list_resumed(dagster, loaded):
    requests = dagster.evaluate_sensor("resume_sweeps", definitions=loaded).run_requests
    return {request.tags["ingest/scope"] for request in requests if request.partition_key == "main"}


def test_no_schedule_or_sensor_tries_either_kind_until_the_secret_changes(project, dagster, rejected):
    assert list_resumed(dagster, rejected) == set()
    for kind in ("catalog", "commerce"):
        assert [request.partition_key for request in dagster.tick(f"acme_{kind}_schedule")] == ["other"]

    project.sources["acme"]["catalog"]["cron"] = "5 * * * *"
    project.sources["acme"]["credentials"]["other"]["token"] = "a-new-key"
    project.save()
    assert list_resumed(dagster, rejected) == set()

    (project.folder / ".env").write_text("ACME_TOKEN=right-password\n")
    assert list_resumed(dagster, rejected) == {"acme/catalog/main", "acme/commerce/main"}


def test_a_run_that_was_already_queued_does_not_try_it(supplier, dagster, rejected):
    supplier.requests.clear()
    assert not dagster.materialize("acme_commerce_sweep", "main", tags=SCHEDULED).get_asset_materialization_events()
    assert supplier.requests == []


def test_a_person_may_try_the_same_secret_and_it_is_one_alert(project, supplier, webhook, dagster, rejected):
    for answer in (Answer("no", 401), "A"):
        dagster.watch()
        supplier.serve(answer)
        dagster.materialize("acme_commerce_sweep", "main")
        assert supplier.requests
    dagster.watch()
    assert webhook.titles == [
        "Alert: the credential of acme/main was rejected",
        "Recovered: the credential of acme/main is accepted again",
    ]
    assert list_resumed(dagster, rejected) == {"acme/catalog/main"}


def test_only_a_slow_salted_hash_is_stored(project, rejected):
    account = Account.at_supplier(project.config.sources["acme"], "main")
    (seal,) = project.column("SELECT seal FROM failure")
    assert seal[16:] == hashlib.pbkdf2_hmac("sha256", account.secret.encode(), seal[:16], 600_000)
    assert seal != account.make_seal()
    assert "wrong-password" not in project.dump()


def test_the_registry_is_left_alone_until_the_secret_changes_or_a_person_asks(project, codes, dagster, advance_clock):
    def is_launched():
        advance_clock(3600)
        return bool(dagster.evaluate_sensor("check_new_codes").run_requests)

    codes.configure(auth={"type": "token", "token": "expired-token"})
    codes.add(make_codes(1))
    assert not dagster.launch("marking_new").success
    assert not is_launched()
    dagster.launch("retry_failed_codes")
    assert is_launched()
    assert not dagster.launch("marking_new").success
    assert not is_launched()
    codes.configure(auth={"type": "token", "token": "demo-secret"})
    assert is_launched()


def test_ten_workers_send_a_wrong_password_once(codes, supplier):
    supplier.answer = lambda request: Answer("no", 401)
    codes.configure(batch_size=1, auth={"type": "gateway", "url": supplier.url, "login": "me", "password": "wrong-one"})
    codes.add(make_codes(30))
    with pytest.raises(IngestError, match="Signing in failed"):
        codes.check()
    assert len(supplier.requests) == 1


def test_the_alert_names_the_variable(webhook, dagster, rejected):
    dagster.watch()
    assert "ACME_TOKEN" in webhook.messages[0]["message"]
    assert "${token}" not in webhook.messages[0]["message"]
