"""Each job is a world that moves on a day at a time, with the steps that catch up with it."""

import shutil
import time
from contextlib import contextmanager, nullcontext, suppress
from functools import partial
from random import Random
from uuid import uuid4

from ingestion_assets.demo.simulator import RateLimit, serve
from ingestion_assets.marking.workers import run_flow
from tests.faults.shops import FILE, NESTED, JumpingShop, build_file_shop, build_nested_shop, write_offers, write_parts
from tests.files.test_mail import Mailbox
from tests.support import exchange
from tests.support.codes import INTRODUCED, RETIRED, Codes, make_codes
from tests.support.stage import Stage

TIMEOUT_SECONDS = 2
HTTP = {"timeout_seconds": TIMEOUT_SECONDS, "max_attempts": 2, "rate_rps": 40}
DAWN = time.time() + 3600  # DKC's revisions are the real time, so the shops' clocks stay ahead of it.

IN_REPLIES = ["truncated", "cut", "slow", "429", "500", "503"]
AT_STATEMENTS = ["kill_run", "restart_postgres", "cut_database_connections"]
OVER_HTTP = [*IN_REPLIES, *[*AT_STATEMENTS, "freeze_run"] * 2]
WITH_TOKENS = [*OVER_HTTP, "revoke_tokens", "revoke_tokens"]
UNDER_THE_DAEMON = ["kill_daemon", "kill_everything"]
REPAIRS = ["reject", "approve", "undo"]


def _die(_):
    raise SystemExit


class Job:
    requests = 4
    """A fault waits for up to that many."""

    @contextmanager
    def open(self, saboteur=None):
        with serve(saboteur or self.app) as url:
            self.project.sources.clear()
            self.connect(url)
            yield

    def count_passes(self):
        """0 where a second pass over the same input must change nothing."""
        return 0


class Sweeps(Job):
    def __init__(self, request, project, connector="rest", goods=300):
        self.project = project
        variants = {"login_limit": RateLimit(1, 0)} if connector == "etm" else {}
        self.app = Stage(project, connector, variants, goods, JumpingShop)
        self.shop = self.app.shop
        self.requests = 2 if connector in ("etm", "dkc") else self.requests

    def connect(self, url):
        self.app.url = url
        self.app.declare(**HTTP)

    def begin_day(self, day, has_holds):
        """With holds, prices jump every third day. That is rejected, then approved, and the next sweep is undone."""
        self.app.now = DAWN + day * 4 * 3600
        self.shop.factor = 100 if has_holds and (day + 2) // 3 % 2 else 1
        self._earlier_sweeps = self.project.column("SELECT sweep_id FROM sweeps")

    def do(self, step):
        if step not in REPAIRS:
            assert self.project.sweep(step, "shop").state == "complete"
        elif step == "undo":
            assert self.project.undo(source="shop", since=self._find_first_sweep())
        else:
            assert "held change" in getattr(self.project, step)(source="shop")

    def spell_command(self, step):
        if step not in REPAIRS:
            return "sweep", "shop", "--kind", step
        return step, "shop", *("--yes", "--since", str(self._find_first_sweep())) * (step == "undo")

    def _find_first_sweep(self):
        return min({*self.project.column("SELECT sweep_id FROM sweeps")} - {*self._earlier_sweeps})

    def count_passes(self):
        return self.project.column("SELECT count(*) FROM sweeps WHERE state = 'complete'")[0]

    def leave_for_the_daemon(self, kind):
        """With no copy of a file, or the daemon's run would make no request for a fault to strike at."""
        with suppress(SystemExit):
            self.project.sweep(kind, "shop", on_page=_die)
        shutil.rmtree(self.project.config.environment.home / "files", ignore_errors=True)

    def revoke_tokens(self):
        self.app.simulator.sessions.token = None

    def read(self):
        held = "SELECT kind, entity, sku, price_type, warehouse, reason, field, old_value, new_value FROM held_changes"
        return self.project.snapshot("shop") | {"held": sorted(map(str, self.project.sql(held)))}


class NestedSweeps(Sweeps):
    def __init__(self, request, project):
        super().__init__(request, project, goods=40)
        self.app.simulator = build_nested_shop(self.shop)

    def connect(self, url):
        self.project.declare_exactly("shop", base_url=url, **NESTED, **HTTP)


class FileSweeps(Sweeps):
    requests = 1
    count_passes = Job.count_passes

    def connect(self, url):
        self.app.simulator = build_file_shop(self.shop)
        self.project.declare_exactly("shop", url=f"{url}/price.xlsx", **FILE, **HTTP)


class PartSweeps(FileSweeps):
    def connect(self, url):
        super().connect(url)
        self.project.declare_exactly("shop", url=f"{url}/parts.zip", files="all", **FILE, **HTTP)


class MailSweeps(FileSweeps):
    """Each day's message has the list in two attachments."""

    def __init__(self, request, project):
        super().__init__(request, project)
        self._server = request.getfixturevalue("dovecot")

    @contextmanager
    def open(self, saboteur=None):
        login, port = uuid4().hex, self._server.tls_port
        with self._server.sign_in(login) as client, saboteur.relay(port) if saboteur else nullcontext(port) as port:
            self.project.sources.clear()
            self._mailbox = Mailbox(self.project, self._server, client, login)
            self._mailbox.declare(f"imaps://127.0.0.1:{port}/INBOX", files="all", **FILE, **HTTP)
            self.project.declare_exactly("shop", **self.project.sources.pop("acme"))
            yield

    def begin_day(self, day, has_holds):
        super().begin_day(day, has_holds)
        self._mailbox.receive(write_parts(self.shop, 2), days_ago=(100 - day) / 24)


class ChangeSweeps(FileSweeps):
    """A folder gets three files a day. The first of every other day is a whole list, and the rest are changes."""

    def connect(self, url):
        self.project.declare_exactly("shop", connector="file", format="commerceml", url="exchange/offers*.xml")

    def begin_day(self, day, has_holds):
        for number in range(3 * day, 3 * day + 3):
            before, self.app.now, is_whole = set(self.shop.list_all()), DAWN + number * 3600, number % 6 == 0
            goods = [good for good in self.shop.list_all() if is_whole or good not in before]
            exchange.put(self.project, {f"exchange/offers_{number}.xml": write_offers(goods, is_whole=is_whole)})


class Checks(Job):
    def __init__(self, request, project):
        self.project = project
        self.codes = Codes(project)
        self.app = self.codes.registry

    def connect(self, url):
        self.codes.url = url
        self.codes.configure(**HTTP, batch_size=20, workers=3, lease_seconds=2)

    def begin_day(self, day, has_holds):
        self.codes.pass_time()
        self.codes.add(make_codes(150, start=150 * day))
        states = [INTRODUCED] * 12 + [RETIRED] * 3 + [None]
        self.codes.states = {code: Random(f"{code} {day}").choice(states) for code in make_codes(150 * (day + 1))}

    def do(self, _):
        for flow in ("new", "repeat"):
            run_flow(self.project.engine, self.codes.marking, flow)

    def leave_for_the_daemon(self, _):
        """Its sensors find the codes due."""

    def spell_command(self, _):
        return "codes", "check"

    def revoke_tokens(self):
        self.app.tokens = {}

    def read(self):
        return {
            "codes": self.project.sql("SELECT cis, status, record_status FROM marking_codes ORDER BY 1"),
            "history": self.project.sql(
                "SELECT cis, lifecycle_num, status, is_current FROM marking_code_history ORDER BY 1, 2"
            ),
        }


def _both(faults):
    return {"catalog": faults, "commerce": faults}


_BY_MAIL = ["cut", "slow", *AT_STATEMENTS]
_HOLDS = dict.fromkeys(REPAIRS, AT_STATEMENTS)

# Each job's class, and the faults that can strike at each of its steps. A file's two kinds are swept in one.
JOBS = {
    **{name: (partial(Sweeps, connector=name), _both(WITH_TOKENS)) for name in ("etm", "dkc")},
    **{name: (partial(Sweeps, connector=name), _both(OVER_HTTP)) for name in ("iek", "russvet", "systeme", "rest")},
    "nested": (NestedSweeps, _both(OVER_HTTP)),
    "codes": (Checks, {"codes": WITH_TOKENS}),
    "file": (FileSweeps, {"commerce": OVER_HTTP}),
    "parts": (PartSweeps, {"commerce": OVER_HTTP}),
    "mail": (MailSweeps, {"commerce": _BY_MAIL}),
    "changes": (ChangeSweeps, {"commerce": AT_STATEMENTS}),
    "rest_holds": (Sweeps, {"commerce": OVER_HTTP} | _HOLDS),
    "mail_holds": (MailSweeps, {"commerce": _BY_MAIL} | _HOLDS),
}
