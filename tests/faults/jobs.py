"""The two jobs, each as a world that moves on a day at a time, with a command that catches up with it."""

import shutil
import time
from contextlib import suppress
from random import Random

from ingestion_assets.demo.simulator import RateLimit
from ingestion_assets.marking.workers import run_flow
from tests.faults.shops import FILE, NESTED, build_file_shop, build_nested_shop
from tests.support.codes import INTRODUCED, RETIRED, Codes, make_codes
from tests.support.stage import Stage

TIMEOUT_SECONDS = 2
HTTP = {"timeout_seconds": TIMEOUT_SECONDS, "max_attempts": 2, "rate_rps": 40}
DAWN = time.time() + 3600  # DKC's revisions are the real time, so the shops' clocks stay ahead of it.


def _die(_):
    raise SystemExit


class Sweeps:
    strikes_within_seconds = 0.08
    """Of a request. A fault must be able to land anywhere from the reply to the commit."""

    def __init__(self, project, connector, goods=300):
        self.project = project
        self.app = Stage(project, connector, {"login_limit": RateLimit(1, 0)} if connector == "etm" else {}, goods)
        self.steps = ["catalog", "commerce"]

    def connect(self, url):
        self.project.sources.clear()
        self.app.url = url
        self.app.declare(**HTTP)

    def begin_day(self, day):
        self.app.now = DAWN + day * 4 * 3600

    def do(self, kind):
        assert self.project.sweep(kind, "shop").state == "complete"

    def count_passes(self):
        return self.project.column("SELECT count(*) FROM sweeps WHERE state = 'complete'")[0]

    def leave_for_the_daemon(self, kind):
        with suppress(SystemExit):
            self.project.sweep(kind, "shop", on_page=_die)

    def spell_command(self, kind):
        return "sweep", "shop", "--kind", kind

    def revoke_tokens(self):
        self.app.simulator.sessions.token = None

    def read(self):
        return self.project.snapshot("shop")


class NestedSweeps(Sweeps):
    def __init__(self, project):
        super().__init__(project, "rest", goods=40)
        self.app.simulator = build_nested_shop(self.app.shop)

    def connect(self, url):
        self.project.sources.clear()
        self.project.declare_exactly("shop", base_url=url, **NESTED, **HTTP)


class FileSweeps(Sweeps):
    strikes_within_seconds = 0.7

    def __init__(self, project):
        super().__init__(project, "rest", goods=2500)
        self.app.simulator = build_file_shop(self.app.shop)

    def connect(self, url):
        self.project.sources.clear()
        self.project.declare_exactly("shop", url=f"{url}/price.xlsx", **FILE, **HTTP)

    def leave_for_the_daemon(self, kind):
        """Without the copy, or the daemon's run would make no request for a fault to strike at."""
        super().leave_for_the_daemon(kind)
        shutil.rmtree(self.project.config.environment.home / "files")


class PartSweeps(FileSweeps):
    def connect(self, url):
        self.project.sources.clear()
        self.project.declare_exactly("shop", url=f"{url}/parts.zip", files="all", **FILE, **HTTP)


class Checks:
    strikes_within_seconds = Sweeps.strikes_within_seconds

    def __init__(self, project):
        self.project = project
        self.codes = Codes(project)
        self.app = self.codes.registry
        self.steps = ["codes"]

    def connect(self, url):
        self.codes.url = url
        self.codes.configure(**HTTP, batch_size=20, workers=3, lease_seconds=2)

    def begin_day(self, day):
        self.codes.pass_time()
        self.codes.add(make_codes(150, start=150 * day))
        states = [INTRODUCED] * 12 + [RETIRED] * 3 + [None]
        self.codes.states = {code: Random(f"{code} {day}").choice(states) for code in make_codes(150 * (day + 1))}

    def do(self, _):
        for flow in ("new", "repeat"):
            run_flow(self.project.engine, self.codes.marking, flow)

    def count_passes(self):
        """A second pass on one day asks about nothing, so they need no counting."""
        return 0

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


def make_job(name, project):
    others = {"codes": Checks, "nested": NestedSweeps, "file": FileSweeps, "parts": PartSweeps}
    return others[name](project) if name in others else Sweeps(project, name)
