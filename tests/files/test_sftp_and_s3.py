"""Against paramiko's own server, and the three calls of S3's API that are used."""

import os
import socket
import threading
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import urlsplit

import paramiko
import pytest

from resources.errors import SignInError, SweepError, is_rejection
from tests.support.files import ACCOUNT, declare_file, make_list


class Account(paramiko.ServerInterface):
    def check_auth_password(self, *given):
        return paramiko.AUTH_SUCCESSFUL if given == tuple(ACCOUNT["main"].values()) else paramiko.AUTH_FAILED

    def check_channel_request(self, kind, channel):
        return paramiko.OPEN_SUCCEEDED


class Folder(paramiko.SFTPServerInterface):
    def __init__(self, server, root):
        self.root = root

    def list_folder(self, path):
        return [paramiko.SFTPAttributes.from_stat(file.stat(), file.name) for file in self.root.iterdir()]

    def stat(self, path):
        file = self.root / path[1:]
        return paramiko.SFTPAttributes.from_stat(file.stat()) if file.exists() else paramiko.SFTP_NO_SUCH_FILE

    def open(self, path, flags, attributes):
        handle = paramiko.SFTPHandle()
        handle.readfile = (self.root / path[1:]).open("rb")
        handle.stat = lambda: self.stat(path)
        return handle


@contextmanager
def serve_sftp(root, keys):
    """It shows the last of `keys`."""

    def accept():
        with suppress(OSError):
            while True:
                transport = paramiko.Transport(listener.accept()[0])
                transport.add_server_key(keys[-1])
                transport.set_subsystem_handler("sftp", paramiko.SFTPServer, Folder, root)
                transport.start_server(threading.Event(), Account())

    with socket.create_server(("127.0.0.1", 0)) as listener:
        threading.Thread(target=accept, daemon=True).start()
        yield f"sftp://127.0.0.1:{listener.getsockname()[1]}"


def test_sftp(project):
    root, keys = project.folder / "sftp", [paramiko.ECDSAKey.generate()]
    root.mkdir()
    for age, name in enumerate("ab"):
        (root / f"{name}.csv").write_text(make_list([age]))
        os.utime(root / f"{name}.csv", (0, 1e9 - age))
    with serve_sftp(root, keys) as url:
        declare_file(project, url=f"{url}/*.csv", credentials=ACCOUNT, files="newest")
        assert [project.sweep().records for _ in range(2)] == [1, 0]
        assert project.active_skus() == ["P0000"]

        declare_file(project, url=f"{url}/c.csv", credentials=ACCOUNT)
        with pytest.raises(SweepError, match="No such file"):
            project.sweep()
        declare_file(project, url=f"{url}/a.csv", credentials={"main": {"login": "buyer", "password": "wrong-word"}})
        with pytest.raises(SignInError):
            project.sweep()


@pytest.mark.parametrize("is_in_old_file", [False, True])
def test_host_key_outlives_the_machine_and_changes_only_by_consent(project, monkeypatch, is_in_old_file):
    keys = [paramiko.ECDSAKey.generate()]
    (project.folder / "a.csv").write_text(make_list([1]))
    monkeypatch.setenv("INGEST_HOME", str(project.folder))
    with serve_sftp(project.folder, keys) as url:
        declare_file(project, url=f"{url}/a.csv", credentials=ACCOUNT)
        if is_in_old_file:
            line = f"[127.0.0.1]:{urlsplit(url).port} {keys[0].get_name()} {keys[0].get_base64()}\n"
            (project.folder / "known_hosts").write_text(line)
        else:
            project.sweep()
            monkeypatch.setenv("INGEST_HOME", str(project.folder / "another machine"))
        keys.append(paramiko.ECDSAKey.generate())

        for host_key in (None, keys[0].fingerprint):
            declare_file(project, url=f"{url}/a.csv", credentials=ACCOUNT, host_key=host_key)
            with pytest.raises(SweepError, match="has changed, so no password was sent") as refusal:
                project.sweep()
        for host_key in (str(refusal.value).split()[-1], None):
            declare_file(project, url=f"{url}/a.csv", credentials=ACCOUNT, host_key=host_key)
            assert project.sweep().state == "complete"


class Bucket(BaseHTTPRequestHandler):
    def do_GET(self):
        path = urlsplit(self.path).path.removeprefix("/prices").lstrip("/")
        self.server.requests.append((self.command, path))
        listing = "<ListBucketResult><Contents><Key>in/a.csv</Key></Contents></ListBucketResult>"
        body = {"": listing, "in/a.csv": make_list([1])}.get(path, "").encode()
        is_known = "Credential=buyer/" in self.headers["Authorization"]
        status = 403 if not is_known or path.startswith("unlisted/") else 200 if body else 404
        if status == 403:
            body = f"<Error><Code>{'AccessDenied' if is_known else 'InvalidAccessKeyId'}</Code></Error>".encode()
        self.send_response(status)
        self.send_header("Content-Length", str(len(body)))
        self.send_header("ETag", '"1"')
        self.end_headers()
        self.wfile.write(body * (self.command == "GET"))

    def do_HEAD(self):
        self.do_GET()

    def log_message(self, *arguments):
        pass


@pytest.mark.slow
def test_s3(project, monkeypatch):
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")
    with ThreadingHTTPServer(("127.0.0.1", 0), Bucket) as server:
        server.requests = []
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        store = {"endpoint_url": f"http://127.0.0.1:{server.server_port}", "credentials": ACCOUNT}
        try:
            declare_file(project, url="s3://prices/in/*.csv", **store)
            assert [project.sweep().records for _ in range(2)] == [1, 0]
            assert server.requests.count(("GET", "in/a.csv")) == 1

            declare_file(project, url="s3://prices/in/b.csv", **store)
            with pytest.raises(SweepError, match="answered 404"):
                project.sweep()
            declare_file(project, url="s3://prices/unlisted/b.csv", **store)
            with pytest.raises(SweepError, match="of a missing file too") as refusal:
                project.sweep()
            assert not is_rejection(refusal.value)
            store["credentials"] = {"main": {"login": "other", "password": "wrong-word"}}
            declare_file(project, url="s3://prices/in/a.csv", **store)
            with pytest.raises(SignInError, match="answered 403"):
                project.sweep()
        finally:
            server.shutdown()
