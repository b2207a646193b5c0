"""Alerts through Apprise's real Telegram, Slack and mail clients, to stand-ins on loopback."""

import json
from email import message_from_bytes, policy

import apprise
import pytest
from aiosmtpd.controller import Controller

from ingestion_assets.operations.alerts import read_shared_outbox, review_and_alert
from ingestion_assets.runs.failures import clear_failures, note_failure
from tests.support.ui import find_free_port

LINK = "https://ui.example/assets/acme/catalog?view=checks&checkDetail=run_errors"


def alert_and_recover(project, url):
    project.configure(alerts=[url], ui_url="https://ui.example", status_url="https://status.example")
    note_failure(project.engine, "acme/catalog/default", "rejection", "401: <b>Нет доступа</b> <!channel> @here", None)
    review_and_alert(project.engine, project.config)
    clear_failures(project.engine, "acme/catalog/default")
    review_and_alert(project.engine, project.config)
    assert read_shared_outbox(project.engine).pending == []


def check_texts(alert, recovery):
    for part in ("Alert: the credential of acme/default was rejected", "Нет доступа", LINK, "https://status.example"):
        assert part in alert.replace("&amp;", "&")
    assert not any(markup in alert for markup in ("<b>Нет", "<!channel>", "@here"))
    assert "Recovered: the credential of acme/default is accepted again" in recovery


@pytest.fixture
def redirect(supplier, monkeypatch):
    """Points a service's client at the test's server."""

    def point(url, attribute, reply):
        monkeypatch.setattr(type(apprise.Apprise.instantiate(url)), attribute, f"{supplier.url}/")
        assert getattr(apprise.Apprise(url)[0], attribute).startswith(supplier.url)
        supplier.answer = lambda request: reply
        return url

    return point


def test_telegram(project, supplier, redirect):
    reply = {"ok": True, "result": {"message_id": 1}}
    alert_and_recover(project, redirect("tgram://123456789:stand-in_token/42", "notify_url", reply))
    assert {request.path for request in supplier.requests} == {"/123456789:stand-in_token/sendMessage"}
    sent = [json.loads(request.body) for request in supplier.requests]
    assert [message["chat_id"] for message in sent] == [42, 42]
    check_texts(*(message["text"] for message in sent))


def test_slack(project, supplier, redirect):
    alert_and_recover(project, redirect("slack://T00000000/B00000000/StandInToken000000000000", "webhook_url", "ok"))
    sent = [json.loads(request.body)["attachments"][0] for request in supplier.requests]
    check_texts(*(f"{message['title']}\n{message['text']}" for message in sent))


def test_mail(project):
    class Mailbox(list):
        async def handle_DATA(self, server, session, envelope):  # noqa: N802
            self.append(message_from_bytes(envelope.content, policy=policy.default))
            return "250 OK"

    mailbox, port = Mailbox(), find_free_port()
    server = Controller(mailbox, "127.0.0.1", port)
    server.start()
    try:
        alert_and_recover(project, f"mailto://127.0.0.1:{port}?from=ingest@example.com&to=oncall@example.com")
    finally:
        server.stop()
    assert [mail["To"] for mail in mailbox] == ["oncall@example.com"] * 2
    check_texts(*(f"{mail['Subject']}\n{mail.get_body().get_content()}" for mail in mailbox))
