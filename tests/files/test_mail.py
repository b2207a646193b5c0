"""Against Dovecot."""

import io
import re
import zipfile
from base64 import b64encode
from datetime import UTC, datetime, timedelta
from email.message import EmailMessage
from email.policy import SMTP
from urllib.parse import quote
from uuid import uuid4

import pytest
from imapclient import IMAPClient
from imapclient.exceptions import IMAPClientError

from resources.errors import ConfigError, SignInError, SupplierUnavailableError, SweepError
from resources.formats.mime import Headers
from tests.sources.file.test_parts import small_pages, stop_at_page  # noqa: F401
from tests.sources.file.test_versions import lose_copies
from tests.support import exchange
from tests.support.files import declare_file, list_prices, make_list
from tests.support.project import wait_for
from tests.support.servers import PASSWORD, Dovecot

SENDER = "prices@supplier.example"
NOW = datetime.now(UTC).replace(microsecond=0)


class Mailbox:
    def __init__(self, project, server, client, login):
        self.project, self.server, self.client, self.login = project, server, client, login

    def declare(self, url=None, mail=None, password=PASSWORD, **settings):
        declare_file(
            self.project,
            url=url or f"imaps://127.0.0.1:{self.server.tls_port}/INBOX",
            mail={"from": SENDER} | (mail or {}),
            credentials={"main": {"login": self.login, "password": password}},
            **{"ca_file": self.server.ca_file} | settings,
        )

    def receive(
        self, files, days_ago=0, folder="INBOX", flags=(), top=b"", sender=SENDER, subject="Прайс-лист", **dates
    ):
        """`files` may be just the price of the one product. `top` is raw headers."""
        message, arrived_at = EmailMessage(SMTP), NOW - timedelta(days=days_ago)
        message["Subject"], message["Date"] = subject, dates.get("sent_at", arrived_at)
        message.set_content("Добрый день!")
        message.add_alternative("<p>Добрый день!</p>", "html")
        for name, content in (files if isinstance(files, dict) else {"list.csv": make_list([1], files)}).items():
            content = content.encode() if isinstance(content, str) else content
            message.add_attachment(content, "application", "octet-stream", filename=name)
        self.client.append(folder, top + f"From: {sender}\r\n".encode() + bytes(message), flags, arrived_at)

    def read_price(self):
        self.project.sweep()
        return list_prices(self.project)["P0001"]


@pytest.fixture(scope="module")
def dovecot():
    with Dovecot.run() as server:
        yield server


@pytest.fixture
def mailbox(project, dovecot):
    login = uuid4().hex
    with dovecot.sign_in(login) as client:
        mailbox = Mailbox(project, dovecot, client, login)
        mailbox.declare()
        yield mailbox


def test_newest_match_is_taken_and_the_folder_is_left_as_it_was(project, mailbox):
    mailbox.declare(mail={"subject": "[опт] ПРАЙС", "attachment": "прайс*.csv"})
    subject = "Fwd: [Опт] Прайс на кабель, провод и светотехнику"
    mailbox.receive({"Прайс 1.csv": make_list([1], 10)}, 9, subject=subject)
    mailbox.receive({"logo.png": b"\x89PNG", "Прайс 2.CSV": make_list([1], 11), "Счёт.csv": "1"}, 8, subject=subject)
    mailbox.receive({"Прайс 3.csv": make_list([1], 12)}, 7, subject="Акция")
    mailbox.receive({"Счёт.csv": make_list([1], 13)}, 6, subject=subject)
    mailbox.receive({"Прайс 4.csv": make_list([1], 14)}, 5, subject=subject, flags=["\\Deleted"])
    mailbox.receive({"Прайс 0.csv": make_list([1], 9)}, 30, subject=subject)  # Moved here from another folder.

    assert mailbox.read_price() == "11"
    assert project.sweep().records == 0

    name = f"imaps://127.0.0.1:{mailbox.server.tls_port}/INBOX/Прайс 2.CSV"
    assert project.sql("SELECT DISTINCT name, renewed_at FROM files") == [(name, NOW - timedelta(days=8))]
    mailbox.client.select_folder("INBOX", readonly=True)
    assert [len(mailbox.client.search(flag)) for flag in ("UNSEEN", "RECENT")] == [6, 6]
    assert PASSWORD not in project.dump()


def test_date_is_when_it_was_sent_but_never_after_it_came(project, mailbox):
    mailbox.receive(10, 9, sent_at=NOW + timedelta(days=400))
    mailbox.receive(11, 2, sent_at=NOW - timedelta(days=3))
    mailbox.receive(12, 1, sent_at=NOW - timedelta(days=4))  # It was held up on its way.
    assert mailbox.read_price() == "11"
    assert project.column("SELECT DISTINCT renewed_at FROM files") == [NOW - timedelta(days=3)]


def test_zipped_list_in_a_russian_folder_over_starttls(mailbox):
    with zipfile.ZipFile(packed := io.BytesIO(), "w") as archive:
        archive.writestr("прайс.csv", make_list([1], 10))
    mailbox.client.create_folder("Поставщики.Прайсы")
    mailbox.receive({"Условия.pdf": b"%PDF", "Прайс.zip": packed.getvalue()}, folder="Поставщики.Прайсы")
    mailbox.declare(f"imap://127.0.0.1:{mailbox.server.port}/поставщики/Прайсы", {"from": "@Supplier.example"})
    assert mailbox.read_price() == "10"
    sign_ins = re.findall(rf"Login: user=<{mailbox.login}>.*", mailbox.server.log.read_text())
    assert {", TLS" in line for line in sign_ins} == {True}


def test_files_of_changes_in_several_messages_are_applied_in_order(project, mailbox):
    def export(prices, is_change):
        offers = "".join(
            f"<Предложение><Ид>{sku}</Ид><Цены><Цена><ИдТипаЦены>1</ИдТипаЦены><ЦенаЗаЕдиницу>{price}</ЦенаЗаЕдиницу>"
            "</Цена></Цены></Предложение>"
            for sku, price in prices.items()
        )
        return {
            "offers.xml": f'<КоммерческаяИнформация><ПакетПредложений СодержитТолькоИзменения="{is_change}">'
            f"<Предложения>{offers}</Предложения></ПакетПредложений></КоммерческаяИнформация>"
        }

    mailbox.declare(format="commerceml", catalog=None, commerce={})
    mailbox.receive(export({"A": 10, "B": 10, "C": 10}, "false"), 3)
    project.sweep("commerce")
    mailbox.receive(export({"A": 11, "B": 11}, "true"), 2)
    mailbox.receive(export({"B": 12}, "true"), 1)
    project.sweep("commerce")
    assert list_prices(project) == {"A": "11", "B": "12", "C": "10"}


def encode_word(raw, charset="utf-8"):
    return f"=?{charset}?B?{b64encode(raw).decode()}?="


NAME = "Прайс на май.csv"
SPELLINGS = [
    f"filename*=utf-8''{quote(NAME)}",
    f"filename*=windows-1251'ru'{quote(NAME, encoding='cp1251')}",
    f"filename*0*=utf-8''{quote(NAME)[:9]};\r\n filename*1*={quote(NAME)[9:]}",
    f"filename=\"price.csv\"; filename*=UTF-8''{quote(NAME)}",
    f'filename="{encode_word(NAME.encode("koi8-r"), "koi8-r")}"',
    f"filename={encode_word(NAME.encode('cp1251'), 'win-1251')}",
    f'filename="{encode_word(NAME.encode()[:3])}\r\n\t{encode_word(NAME.encode()[3:])}"',
    f'filename*0="{encode_word(NAME.encode())[:20]}";\r\n filename*1="{encode_word(NAME.encode())[20:]}"',
    'filename="=?windows-1251?Q?=CF=F0=E0=E9=F1_=ED=E0_=EC=E0=E9?=.csv"',
    f'filename="{quote(NAME)}"',
    f"filename*=utf-8''{quote(NAME.replace('й', 'и' + chr(0x306)))}",
    *(f'filename="{NAME}"'.encode(encoding) for encoding in ("utf-8", "cp1251", "koi8-r")),
]


@pytest.mark.slow
def test_russian_name_in_any_spelling(project, mailbox):
    mailbox.declare(mail={"attachment": NAME})
    headers = [b"Content-Disposition: attachment; " + (s if isinstance(s, bytes) else s.encode()) for s in SPELLINGS]
    headers.append(f'Content-Type: text/csv; name="{encode_word(NAME.encode())}"'.encode())
    assert [Headers(header).file_name for header in headers] == [NAME] * len(headers)
    for price, header in enumerate(headers[-5:], 10):  # Those that a server is most likely to alter.
        part = header + b"\r\nContent-Transfer-Encoding: 8bit\r\n\r\n" + make_list([1], price).encode("cp1251")
        if price % 2:  # Otherwise the file is the whole message.
            part = b"Content-Type: multipart/mixed; boundary=b\r\n\r\n--b\r\n" + part + b"\r\n--b--\r\n"
        mailbox.client.append("INBOX", f"From: {SENDER}\r\n".encode() + part)
        assert mailbox.read_price() == str(price)


def test_only_the_senders_own_address_counts(mailbox):
    mailbox.receive(10, 1, sender='"Иванов, ООО <Свет>" <Prices@Supplier.example> (отдел продаж)')
    for sender in (
        f'"{SENDER}" <other@else.example>',
        f"{SENDER} <other@else.example>",
        f"{encode_word(f'<{SENDER}>'.encode())} <other@else.example>",
        f"other@else.example ({SENDER})",
        f"other@else.example, <{SENDER}>",
        f"{SENDER}\r\nFrom: other@else.example",
        f"{SENDER}.else.example",
        f"old-{SENDER}",
        f"{SENDER} <>",
        f'{SENDER} <"other@else.example">',
    ):
        mailbox.receive(11, sender=sender)
    assert mailbox.read_price() == "10"


@pytest.mark.parametrize(
    ("results", "is_taken"),
    [
        (["mx.example; spf=pass;\r\n dmarc=FAIL (p=none) header.from=supplier.example"], False),
        (["mx.example; dkim=none", "mx.example; dmarc=fail", "mx.example; dmarc=pass"], False),
        (['mx.example; spf=pass smtp.mailfrom="a; dmarc=pass"@else.example', "mx.example; dmarc=fail"], False),
        (["spf=fail (sender IP is 192.0.2.1) smtp.mailfrom=else.example;dmarc=fail action=none"], False),
        (["mx.example; arc=pass (i=1; dmarc=fail); dmarc=pass", "relay.supplier.example; dmarc=fail"], True),
        (["mx.example; dmarc=none"], True),
    ],
)
def test_receiving_server_has_the_word_on_dmarc(mailbox, caplog, results, is_taken):
    mailbox.receive(10, 1)
    mailbox.receive(11, top="".join(f"Authentication-Results: {result}\r\n" for result in results).encode())
    assert mailbox.read_price() == ("11" if is_taken else "10")
    assert ("failed DMARC: 1 message" in caplog.text) != is_taken


@pytest.mark.parametrize("can_search", [True, False])
def test_only_the_one_attachment_is_downloaded(mailbox, monkeypatch, can_search):
    def search(client, criteria, search=IMAPClient.search):
        if criteria != "ALL" and not can_search:
            raise IMAPClientError("[CANNOT] Unsupported search criterion: FROM")  # As Mail.ru answers.
        return search(client, criteria)

    monkeypatch.setattr(IMAPClient, "search", search)
    mailbox.receive({"list.csv": make_list(range(9000))}, 2)
    mailbox.receive({"list.csv": make_list([1], 11), "catalog.pdf": bytes(300_000)}, 1)
    mailbox.receive({"list.csv": make_list(range(9000))}, sender="other@else.example")

    assert mailbox.read_price() == "11"

    ending = re.compile(rf"{mailbox.login}.*Logged out.* out=(\d+)")
    wait_for(lambda: len(ending.findall(mailbox.server.log.read_text())) == 2)  # A look, and then the fetch.
    assert sum(map(int, ending.findall(mailbox.server.log.read_text()))) < 20_000


@pytest.mark.slow
def test_sensor_sweeps_each_list_that_comes(project, mailbox, dagster):
    def sense():
        project.sql("UPDATE demand SET polled_at = polled_at - interval '1 minute'")
        return [request.job_name for request in dagster.evaluate_sensor("sweep_arriving_files").run_requests]

    assert sense() == []
    for price in (10, 11):
        mailbox.receive(price)
        assert sense() == ["acme_catalog_sweep"]
        assert mailbox.read_price() == str(price)
        mailbox.receive(12, sender="other@else.example")
        assert sense() == []


@pytest.mark.parametrize(
    ("settings", "error", "cause"),
    [
        ({"password": "wrong-word"}, SignInError, "app password"),
        ({"password": "неверный\r\nпароль"}, SignInError, "Check the credential"),
        ({"ca_file": None}, SupplierUnavailableError, "CERTIFICATE_VERIFY_FAILED"),
        ({"ca_file": None, "url": "imap://127.0.0.1:{port}"}, SupplierUnavailableError, "CERTIFICATE_VERIFY_FAILED"),
        ({"url": "imaps://127.0.0.1:{tls_port}/Prices"}, SweepError, "is no folder. Choose from: INBOX"),
        ({"mail": {"from": "other@else.example"}}, SweepError, "None is from other@else.example"),
        ({"mail": {"subject": "Остатки"}}, SweepError, "another subject: 1"),
        ({"mail": {"attachment": "*.xlsx"}}, SweepError, "only list.csv attached: 1"),
        ({"mail": {"from": None}}, ConfigError, "from"),
        ({"mail": {"from": "Иванов"}}, ConfigError, "is not an address"),
    ],
)
def test_failure_names_its_cause(project, mailbox, settings, error, cause):
    mailbox.receive(10)
    mailbox.declare(**settings | {"url": settings.get("url", "").format(**vars(mailbox.server))})
    with pytest.raises(error, match=cause):
        project.sweep()


def test_download_that_stalls_is_the_servers_fault_and_is_retried(project, mailbox, monkeypatch):
    fetch, stalls = IMAPClient.fetch, [TimeoutError("timed out")] * 2

    def stall(client, uids, parts):
        if stalls and re.fullmatch(r"BODY.PEEK\[\d+]", parts[0]):
            raise stalls.pop()
        return fetch(client, uids, parts)

    monkeypatch.setattr(IMAPClient, "fetch", stall)
    mailbox.receive(10)
    with pytest.raises(SupplierUnavailableError, match="TimeoutError"):
        project.sweep()
    project.end_waits()
    mailbox.declare(max_attempts=2)
    assert mailbox.read_price() == "10"
    assert not stalls


def test_home_that_cannot_hold_the_copy_is_named(project, mailbox):
    mailbox.receive(10)
    (home := project.config.environment.home).mkdir(exist_ok=True)
    (home / "files").touch()
    with pytest.raises(SweepError, match="cannot be kept in"):
        project.sweep()


def test_mail_needs_its_block(project):
    declare_file(project, url="imaps://127.0.0.1/INBOX")
    with pytest.raises(ConfigError, match="has no `mail`"):
        project.sweep()


def test_password_is_never_sent_in_clear(project):
    with Dovecot.run("ssl = no") as server:
        Mailbox(project, server, None, "buyer").declare(f"imap://127.0.0.1:{server.port}")
        with pytest.raises(SweepError, match="no password was sent"):
            project.sweep()
        assert "no auth attempts" in wait_for(lambda: re.search(".*imap-login.*", server.log.read_text()))[0]


def test_full_server_is_no_rejection(project):
    with Dovecot.run("mail_max_userip_connections = 1") as server, server.sign_in("buyer"):
        Mailbox(project, server, None, "buyer").declare()
        with pytest.raises(SupplierUnavailableError, match="Maximum number of connections"):
            project.sweep()


def test_parts_are_the_attachments_of_the_newest_message(project, mailbox):
    mailbox.declare(files="all")
    mailbox.receive({"a.csv": make_list([1]), "b.csv": make_list([2])}, 2)
    mailbox.receive({"c.csv": make_list([3]), "d.csv": make_list([4])}, 1)
    project.sweep()
    assert project.active_skus() == ["P0003", "P0004"]


def test_changes_in_later_messages_follow_the_newest_whole_list(project, mailbox):
    mailbox.declare(format="commerceml", catalog=None, commerce=None)
    for days, skus in enumerate(["b", "a", "abc", "xy"], 1):
        write = exchange.changes if len(skus) == 1 else exchange.offers
        mailbox.receive({"offers.xml": write(exchange.offer(sku, exchange.price(days)) for sku in skus)}, days)
    project.sweep()
    assert list_prices(project) == {"a": "2", "b": "1", "c": "3"}


def test_same_change_in_a_later_message_is_applied_again(project, mailbox):
    mailbox.declare(format="commerceml", catalog=None, commerce=None)
    for days, amount in zip(range(4, 0, -1), (10, 11, 12, 11), strict=True):
        write = exchange.offers if amount == 10 else exchange.changes
        mailbox.receive({"offers.xml": write([exchange.offer("a", exchange.price(amount))])}, days)
        project.sweep()
    assert project.column("SELECT amount FROM price_history ORDER BY valid_from") == [10, 11, 12, 11]


def test_two_lists_in_one_message_ask_which_is_meant(project, mailbox):
    mailbox.receive({"Опт.csv": make_list([1], 10), "Розница.csv": make_list([1], 15)})
    with pytest.raises(SweepError, match=r"came in one message.*`mail\.attachment`"):
        project.sweep()
    mailbox.declare(mail={"attachment": "опт*"})
    assert mailbox.read_price() == "10"


@pytest.mark.usefixtures("small_pages")
@pytest.mark.parametrize("is_lost", [False, True])
def test_sweep_that_is_stopped_mixes_no_messages(project, mailbox, is_lost):
    mailbox.declare(files="all")
    mailbox.receive({"a.csv": make_list(range(15)), "b.csv": make_list(range(15, 30))}, 1)
    stop_at_page(project, 1)
    mailbox.receive({"a.csv": make_list(range(15), 11), "b.csv": make_list(range(15, 30), 11)})
    if is_lost:
        lose_copies(project)
    project.sweep()
    assert list(list_prices(project).values()) == [str(10 + is_lost)] * 30
