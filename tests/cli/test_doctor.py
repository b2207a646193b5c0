import pytest

from tests.support.supplier import Answer

pytestmark = pytest.mark.slow


def test_each_credential_gets_one_call_and_each_fault_a_remedy(project, supplier):
    credentials = {"good": {"token": "right-key"}, "wrong": {"token": "wrong-key"}, "unset": {"token": "${NOT_SET}"}}
    project.declare(auth={"type": "bearer"}, credentials=credentials, max_attempts=5)
    project.declare_exactly("broken", connector="missing.py:Shop", base_url=supplier.url)
    supplier.answer = lambda request: (
        {"items": []} if "right" in request.headers["Authorization"] else Answer(status=401)
    )

    result = project.run("doctor")

    lines = {line.split()[1].rstrip(":"): line for line in result.stdout.splitlines()}
    assert (result.returncode, len(supplier.requests)) == (1, 3), "the first also tries commerce"
    assert lines["acme/good"].startswith("ok")
    assert "Check the credential" in lines["acme/wrong"]
    assert "NOT_SET" in lines["acme/unset"]
    assert "cannot be loaded" in lines["broken/default"]


def test_slow_sweep_and_risky_rate_are_warnings(project, supplier):
    project.declare(commerce={"cron": "0 * * * *"})
    supplier.serve()
    project.sweep("commerce")
    project.sql("UPDATE sweep SET started_at = started_at - interval '2 hours'")
    credentials = {"main": {"login": "partner", "password": "hunter22"}}
    project.declare_exactly("rs", connector="russvet", base_url=supplier.url, credentials=credentials, rate_rps=5)
    supplier.answer = lambda request: {"items": [], "Stocks": [{"ORGANIZATION_ID": 1}]}

    result = project.run("doctor")

    assert result.returncode == 0
    for warning in ("Raise commerce.stale_threshold_seconds", "3,600 s between its cron times", "Set rate_rps to 4.5"):
        assert warning in result.stdout


def test_broken_config_or_database_is_reported(project, monkeypatch):
    monkeypatch.setenv("INGEST_DATABASE_URL", f"postgresql:///none?host={project.folder}")
    assert "FAIL  PostgreSQL cannot be used" in project.run("doctor").stdout
    project.config_path.write_text("source: {}")
    assert "Did you mean `sources`?" in project.run("doctor").stdout
