"""Debian's vsftpd and Dovecot on loopback, each with a config of its own. Tests skip without them or root."""

import os
import re
import shutil
import socket
import ssl
import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path

import psutil
import pytest
import trustme
from imapclient import IMAPClient

from tests.support.project import kill_tree, wait_for

PASSWORD = "s3cret-word"


class Server:
    program = None

    def __init__(self, folder):
        self.folder, self.log = folder, folder / "log"
        self.ca_file, self.certificate = str(folder / "ca.pem"), str(folder / "server.pem")
        authority = trustme.CA()
        authority.cert_pem.write_to_path(self.ca_file)
        authority.issue_cert("127.0.0.1").private_key_and_cert_chain_pem.write_to_path(self.certificate)
        with socket.create_server(("127.0.0.1", 0)) as one, socket.create_server(("127.0.0.1", 0)) as other:
            self.port, self.tls_port = one.getsockname()[1], other.getsockname()[1]

    @classmethod
    @contextmanager
    def run(cls, *settings):
        """`settings` are further lines of its config."""
        program = shutil.which(cls.program, path=f"{os.environ['PATH']}:/usr/sbin")
        if not program or os.geteuid():
            pytest.skip(f"needs {cls.program} and root")
        with tempfile.TemporaryDirectory() as folder:  # The server's own users cannot enter pytest's folders.
            Path(folder).chmod(0o755)
            server, config = cls(Path(folder)), Path(folder) / "config"
            config.write_bytes(os.fsencode("\n".join([*server.configure(), *settings, ""])))
            with subprocess.Popen([program, *server.options, config]) as process:
                try:
                    wait_for(lambda: process.poll() is not None or psutil.Process(process.pid).net_connections("tcp"))
                    assert process.poll() is None, "it did not start"
                    yield server
                finally:
                    kill_tree(process)


class Vsftpd(Server):
    """It serves `root` to anyone whose password is `PASSWORD`, so that no account has to be made."""

    program, options = "vsftpd", ()
    account = {"main": {"login": "anonymous", "password": PASSWORD}}  # noqa: RUF012

    def configure(self):
        self.root = self.folder / "root"
        self.root.mkdir()
        (self.folder / "empty").mkdir()
        (self.folder / "passwords").write_text(f"{PASSWORD}\n")
        return [
            *("listen=YES", "listen_address=127.0.0.1", f"listen_port={self.port}", "delay_failed_login=0"),
            *(f"anon_root={self.root}", "ftp_username=daemon", f"secure_chroot_dir={self.folder}/empty"),
            *("secure_email_list_enable=YES", f"email_password_file={self.folder}/passwords"),
            *("ssl_enable=YES", "allow_anon_ssl=YES", f"rsa_cert_file={self.certificate}"),
            *("xferlog_enable=YES", "log_ftp_protocol=YES", f"vsftpd_log_file={self.log}"),
        ]

    @property
    def commands(self):
        return re.findall(r'FTP command: Client "[^"]*", "(\w+)', self.log.read_text(errors="replace"))


class Dovecot(Server):
    """Any login has a mailbox, and the password `PASSWORD`."""

    program, options = "dovecot", ("-F", "-c")

    def configure(self):
        (self.folder / "mail").mkdir()
        shutil.chown(self.folder / "mail", "nobody")
        return [
            *(f"base_dir = {self.folder}/run", f"state_dir = {self.folder}/state", f"log_path = {self.log}"),
            *("protocols = imap", "listen = 127.0.0.1", "mail_location = maildir:~", "mail_fsync = never"),
            *(f"ssl_cert = <{self.certificate}", f"ssl_key = <{self.certificate}", "auth_failure_delay = 0"),
            f"passdb {{\n driver = static\n args = password={PASSWORD} nodelay=y\n}}",
            f"userdb {{\n driver = static\n args = uid=nobody gid=nogroup home={self.folder}/mail/%u\n}}",
            "service imap-login {",
            f"inet_listener imap {{\n port = {self.port}\n}}",
            f"inet_listener imaps {{\n port = {self.tls_port}\n}}",
            "}",
            "service anvil {\n unix_listener anvil-auth-penalty {\n mode = 0\n}\n}",
        ]

    def sign_in(self, login):
        client = IMAPClient("127.0.0.1", self.tls_port, ssl_context=ssl.create_default_context(cafile=self.ca_file))
        client.login(login, PASSWORD)
        return client
