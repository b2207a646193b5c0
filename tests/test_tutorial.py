"""Follows the tutorial as its reader does: saves its files, runs its commands, and expects what it shows."""

import os
import re
import shlex
import socket
import subprocess
import sys
import time
from contextlib import ExitStack
from pathlib import Path

import pytest

from resources.database.embedded import EmbeddedServer
from resources.packaged import PACKAGED_FILES

pytestmark = pytest.mark.slow

PATIENCE_SECONDS = 300
BLOCK = re.compile(r"(?ms)^(?P<prose>.*?)^```(?P<language>\w+)\n(?P<text>.*?)^```\n")


class Reader:
    def __init__(self, folder, ui_port):
        self.folder = folder
        self.ui_port = ui_port
        self.servers = {}
        self.terminals = {}
        self.latest = None

    def follow(self, prose, language, text):
        prose = " ".join(prose.split())
        if name := re.search(r"[Ss]ave this as `(.+?)`:$", prose):
            (self.folder / name[1]).write_text(text)
        elif language == "text":
            named = re.search(r"in the terminal of `(.+?)`:$", prose)
            self.expect(text, named[1] if named else self.latest)
        else:
            assert language == "sh", f"The test does not know what to do with:\n{text}"
            self.run(text.strip(), stays=prose.endswith("leave it running:"))

    def run(self, command, *, stays):
        self.latest = command
        self.terminals[command] = self.folder.parent / f"terminal-{len(self.terminals)}-{time.monotonic_ns()}.txt"
        with self.terminals[command].open("w") as terminal:
            options = {"cwd": self.folder, "stdin": subprocess.DEVNULL, "stdout": terminal, "stderr": terminal}
            if stays:
                port = ["--port", str(self.ui_port)] if command == "ingest up" else []
                self.servers[command] = subprocess.Popen([*shlex.split(command), *port], **options)
                return
            if command == "ingest db stop":  # The page has the reader press Ctrl-C first.
                self.stop_servers()
            result = subprocess.run(["sh", "-ec", command], timeout=PATIENCE_SECONDS, **options)
        assert result.returncode == 0, self.terminals[command].read_text()

    def expect(self, promised, command):
        pattern = ".*?".join(re.escape(squeeze(part)) for part in promised.split("..."))
        deadline = time.monotonic() + PATIENCE_SECONDS
        while not re.search(pattern, squeeze(shown := self.terminals[command].read_text())):
            may_come = command in self.servers and self.servers[command].poll() is None and time.monotonic() < deadline
            assert may_come, f"The page promises:\n{promised}\nBut `{command}` printed:\n{shown}"
            time.sleep(0.2)

    def stop_servers(self):
        for server in self.servers.values():
            server.terminate()
        for server in self.servers.values():
            server.wait(PATIENCE_SECONDS)


def squeeze(text):
    return " ".join(text.split())


def find_free_ports():
    """The shop's and the UI's."""
    with ExitStack() as stack:
        return [stack.enter_context(socket.create_server(("127.0.0.1", 0))).getsockname()[1] for _ in range(2)]


def test_tutorial_leads_to_a_query_an_alert_and_a_quote(tmp_path, monkeypatch):
    shop_port, ui_port = find_free_ports()
    page = (PACKAGED_FILES / "docs/start/tutorial.md").read_text()
    # The status page takes any free port if the one after the UI's is in use.
    ports = {"8000": str(shop_port), "3000": str(ui_port), "3001": "..."}
    install, *steps = BLOCK.findall(re.sub(r"\b(8000|3000|3001)\b", lambda port: ports[port[0]], page))
    assert install[2].startswith("make install && ")
    folder = tmp_path / "lamps"
    folder.mkdir()
    monkeypatch.setenv("PATH", f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}")
    monkeypatch.delenv("INGEST_HOME")
    monkeypatch.setenv("HOME", str(tmp_path))  # Should the page's `.env` fail, the developer's data stays untouched.
    monkeypatch.delenv("XDG_DATA_HOME", raising=False)
    reader = Reader(folder, ui_port)

    try:
        for step in steps:
            reader.follow(*step)
    finally:
        reader.stop_servers()
        EmbeddedServer(folder / "state").stop()

    assert reader.terminals["python shop.py"].read_text().count("Alert: ") == 1
    assert (folder / "state/postgres").is_dir()
