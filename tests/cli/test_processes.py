"""What the terminal shows of the processes that `ingest up` and `ingest demo` start."""

import os
import signal
import subprocess
import sys
from contextlib import suppress

import psutil
import pytest

from resources.settings.environment import Environment
from tests.support.project import INGEST, kill_tree, wait_for
from tests.support.ui import find_free_port

PARENT = """
from resources.runtime.supervisor import catch_signals, start_module, stop_children
from resources.settings.environment import Environment

stop = catch_signals()
start_module(Environment.load(), "child")
stop.wait()
stop_children()
"""
CHILD = """
import time, traceback, warnings

warnings.warn("Function `dev_command` is superseded and its usage is discouraged.")
warnings.warn("The disk is nearly full.")
print("2027-01-02 17:00:00 +0000 - dagster - DEBUG - __ASSET_JOB - STEP_START - Started execution of step.")
print("2027-01-02 17:00:00 +0000 - dagster - DEBUG - job - Asset check 'x' passed. Description: 'Well.\\n\\nQuite.'")
try:
    1 / 0
except ZeroDivisionError:
    traceback.print_exc()
print("ready")
time.sleep(120)
"""


def start_in_a_terminal(command, output):
    """In a process group of its own, all of which gets Ctrl-C."""
    return subprocess.Popen(command, stdout=output, stderr=subprocess.STDOUT, process_group=0)


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
def test_events_go_to_the_terminal_and_stacks_to_files(tmp_path, monkeypatch, number):
    (tmp_path / "child.py").write_text(CHILD)
    (tmp_path / "ingest.yaml").touch()
    monkeypatch.setenv("PYTHONPATH", str(tmp_path), prepend=os.pathsep)
    terminal, home = tmp_path / "terminal", Environment.load().home / "dagster"
    with terminal.open("w") as output, start_in_a_terminal([sys.executable, "-c", PARENT], output) as parent:
        wait_for(lambda: "ready" in terminal.read_text() and "ZeroDivisionError" in terminal.read_text())
        (os.kill if number == signal.SIGHUP else os.killpg)(parent.pid, number)
    assert parent.returncode == 0
    shown, kept = terminal.read_text(), (home / "output.log").read_text()
    assert all(part in shown for part in ("The disk is nearly full.", str(home / "output.log")))
    assert [word for word in ("superseded", "Traceback", "DEBUG", "Quite", 'File "') if word in shown] == []
    assert all(part in kept for part in ("DEBUG", "1 / 0"))
    assert 'File "' in (home / "shutdown.log").read_text()


@pytest.mark.slow
def test_ctrl_c_on_the_demo_while_its_runs_are_starting_prints_no_traceback(tmp_path):
    def has_a_run():
        with suppress(psutil.NoSuchProcess):
            return any("spawn_main" in " ".join(p.cmdline()) for p in psutil.Process(demo.pid).children(recursive=True))

    terminal = tmp_path / "terminal"
    command = [INGEST, "demo", "--port", str(find_free_port())]
    with terminal.open("w") as output, start_in_a_terminal(command, output) as demo:
        try:
            wait_for(lambda: "The demo is at" in terminal.read_text() and has_a_run(), 240)
            os.killpg(demo.pid, signal.SIGINT)
            assert demo.wait(60) == 0
        finally:
            kill_tree(demo)
    assert [word for word in ("Traceback", "Stack Trace", "Warning:") if word in terminal.read_text()] == []
