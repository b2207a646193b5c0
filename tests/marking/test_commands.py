import json
import threading
from contextlib import ExitStack
from pathlib import Path

import openpyxl
import pytest

from ingestion_assets.demo.simulator import RateLimit
from ingestion_assets.marking.queue import Queue
from tests.support.codes import INTRODUCED, RETIRED, make_codes
from tests.support.project import wait_for

pytestmark = pytest.mark.slow


def test_import_check_show_status_and_export(project, codes):
    code, other = make_codes(2)
    Path("codes.txt").write_text(f"{code}\n{other}\n{other}\nnonsense\n")
    imported = project.run("codes", "import", "missing.txt", "codes.txt")
    assert (imported.returncode, "2 added, 1 duplicate, 1 refused" in imported.stdout) == (1, True)
    assert json.loads(project.run("status", "--json").stdout)["codes"]["new"] == 2
    codes.check()
    codes.states[code] = RETIRED

    checked = project.run("codes", "check", "--force")

    assert (checked.returncode, "Repeat: 2 checked, 1 changed" in checked.stdout) == (0, True)
    shown = project.run("codes", "show", f"(01){code[2:16]}(21){code[18:]}(93)abcd").stdout
    assert shown.index("INTRODUCED") < shown.index("RETIRED")
    assert "1 RETIRED" in project.run("status").stdout
    project.run("export", "marking_changes", "changes.xlsx")
    assert [cell.value for cell in openpyxl.load_workbook("changes.xlsx").active[2]][:3] == [
        code,
        "INTRODUCED",
        "RETIRED",
    ]


def test_two_processes_ask_once_with_one_sign_in_and_a_kill_loses_nothing(project, codes):
    codes.registry.limit = RateLimit(50, 1)
    codes.configure(workers=5, rate_rps=45, max_attempts=5)
    everything = codes.add(make_codes(100_000))
    holders = "SELECT count(*) FROM marking_batch WHERE lease_id IS NOT NULL"
    both_at_work = threading.Event()

    def describe(code):
        if not both_at_work.is_set():
            wait_for(lambda: project.column(holders) == [10])
            both_at_work.set()
        return INTRODUCED

    def start_two(stack):
        return [stack.enter_context(project.start("codes", "check")) for _ in range(2)]

    codes.registry.describe = describe
    with ExitStack() as stack:
        assert [run.wait(240) for run in start_two(stack)] == [0, 0]
    assert codes.registry.asked == dict.fromkeys(everything, 1)
    assert codes.registry.counts["sign-ins"] == 1

    retired = set(everything[::100])
    codes.registry.describe = lambda code: RETIRED if code in retired else INTRODUCED
    codes.configure(workers=5, rate_rps=45, max_attempts=5, lease_seconds=5)
    codes.pass_time()
    with project.start("codes", "check") as killed:
        wait_for(lambda: codes.registry.counts["requests"] > 130)
        killed.kill()
    assert project.column(holders)[0] > 0
    assert project.run("codes", "check").returncode == 0

    assert codes.count() == {"PROCESSED": 100_000}
    assert project.column("SELECT count(*) FROM marking_codes WHERE checked_at < now() - interval '1 hour'") == [0]
    assert project.sql(
        "SELECT lifecycle_num, status, is_current, count(*) FROM marking_code_history GROUP BY 1, 2, 3 ORDER BY 1, 3"
    ) == [
        (1, "INTRODUCED", False, 1000),
        (1, "INTRODUCED", True, 99_000),
        (2, "RETIRED", True, 1000),
    ]


def test_check_waits_for_codes_whose_request_has_just_failed_and_counts_those_that_wait_longer(project, codes):
    queue = Queue(project.engine, codes.marking.settings)
    for start, count, seconds in ((0, 1, 3600), (1, 2, 8)):
        codes.add(make_codes(count, start=start))
        queue.release(queue.claim("new"), seconds)
    result = project.run("codes", "check")
    assert "New: 2 checked" in result.stdout
    assert "1 code is still due." in result.stdout


def test_failing_new_does_not_starve_repeat(project, codes):
    codes.add(make_codes(1))
    codes.check()
    codes.pass_time()
    codes.registry.poison, codes.registry.poison_status = set(codes.add(make_codes(1, start=1))), 503
    result = project.run("codes", "check")
    assert (result.returncode, "Repeat: 1 checked" in result.stdout) == (1, True)
