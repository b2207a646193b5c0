"""A project with a registry simulator whose answers the test decides."""

from datetime import UTC, datetime

from ingestion_assets.demo.registry import BUYER_INN, SELLER_INN, Registry, make_code
from ingestion_assets.demo.simulator import RateLimit
from ingestion_assets.marking.imports.importer import Importer
from ingestion_assets.marking.queue import Queue
from ingestion_assets.marking.workers import run_flow

INTRODUCED = {"status": "INTRODUCED", "ownerInn": "0000000001"}
RETIRED = {"status": "RETIRED", "ownerInn": "0000000001"}

ZONE_AT_NOON = f"Etc/GMT{datetime.now(UTC).hour - 12:+}"
"""Every code falls due at local midnight, which must not come within a test."""


def make_codes(count, start=0):
    return [make_code(number) for number in range(start, start + count)]


def make_box(number):
    digits = f"046{number:014}"
    return f"00{digits}{-sum(int(digit) * (1 if place % 2 else 3) for place, digit in enumerate(digits)) % 10}"


def pack(contents, package_type="BOX"):
    return INTRODUCED | {"generalPackageType": package_type, "child": contents}


class Codes:
    def __init__(self, project):
        self.project = project
        self.states = {}
        self.registry = Registry(describe=lambda code: self.states.get(code, INTRODUCED), limit=RateLimit(1, 0))

    def configure(self, **settings):
        auth = {"type": "gateway", "url": f"{self.url}/getToken", "login": "demo-login", "password": "demo-secret"}
        defaults = {"base_url": self.url, "auth": auth, "rate_rps": 10_000, "max_attempts": 1}
        self.project.sources.clear()
        self.project.save(timezone=ZONE_AT_NOON, marking=defaults | settings)
        self.marking = self.project.config.marking
        self.queue = Queue(self.project.engine, self.marking.settings)

    def add(self, codes):
        self.project.sql("INSERT INTO marking_inbox (code) SELECT unnest(CAST(:codes AS text[]))", codes=codes)
        Importer(self.project.engine, self.marking.settings).import_inbox()
        return codes

    def load(self, name, content):
        path = self.project.folder / name
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return Importer(self.project.engine, self.marking.settings).import_file(path)

    def check(self):
        return run_flow(self.project.engine, self.marking, "new") + run_flow(
            self.project.engine, self.marking, "repeat"
        )

    def pass_time(self, interval="1 day"):
        times = ", ".join(
            f"{name} = {name} - CAST(:by AS interval)" for name in ("checked_at", "due_at", "available_at")
        )
        self.project.sql(f"UPDATE marking_batch SET {times}", by=interval)

    def count(self, column="record_status"):
        return dict(self.project.sql(f"SELECT {column}, count(*) FROM marking_codes GROUP BY 1"))

    def list_history(self, code):
        return self.project.column(
            "SELECT status FROM marking_code_history WHERE cis = :cis ORDER BY lifecycle_num", cis=code
        )


def write_ukd(lines, number="K1", corrects="DEMO-1"):
    """Each line is its number in the UPD, its new quantity, and its codes before and after."""

    def list_codes(tag, codes):
        return f"<{tag}>{''.join(f'<КИЗ>{code}</КИЗ>' for code in codes)}</{tag}>" if codes else ""

    table = "".join(
        f'<СведТов НомСтр="{place}" ПорНомТовВСЧФ="{line or ""}" НаимТов="A" '
        f'ОКЕИ_ТовДо="796" ОКЕИ_ТовПосле="796" КолТовДо="{len(before)}" КолТовПосле="{quantity}">'
        f"{list_codes('НомСредИдентТовДо', before)}{list_codes('НомСредИдентТовПосле', after)}</СведТов>"
        for place, (line, quantity, before, after) in enumerate(lines, 1)
    )
    return f"""<Файл><Документ КНД="1115133"><СвКСчФ НомерКСчФ="{number}" ДатаКСчФ="05.03.2026">
        <СчФ НомерСчФ="{corrects}" ДатаСчФ="02.03.2026"><ИспрСчФ НомИспрСчФ="9" ДатаИспрСчФ="03.03.2026"/></СчФ>
        <СвПрод><ИдСв><СвЮЛУч ИННЮЛ="{SELLER_INN}"/></ИдСв></СвПрод>
        <СвПокуп><ИдСв><СвЮЛУч ИННЮЛ="{BUYER_INN}"/></ИдСв></СвПокуп>
        </СвКСчФ><ТаблКСчФ>{table}</ТаблКСчФ></Документ></Файл>""".encode()
