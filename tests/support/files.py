"""A `file` source in a test's project, and real servers on loopback to put its file on."""

import logging
import threading
from contextlib import contextmanager

from pyftpdlib.authorizers import DummyAuthorizer
from pyftpdlib.handlers import FTPHandler
from pyftpdlib.ioloop import IOLoop
from pyftpdlib.servers import FTPServer

from ingestion_assets.sweeps.status import read_statuses

ACCOUNT = {"main": {"login": "buyer", "password": "s3cret-word"}}
CATALOG = {"fields": {"sku": "Артикул", "name": "Наименование"}}
COMMERCE = {"fields": {"sku": "Артикул", "price": "Цена"}}


def declare_file(project, content=None, **settings):
    """The source `acme`. The arguments are laid over a table at `list.csv`, and None takes a key away."""
    settings = {"connector": "file", "url": "list.csv", "catalog": CATALOG, "commerce": COMMERCE} | settings
    if content is not None:
        (project.folder / settings["url"]).write_bytes(content.encode() if isinstance(content, str) else content)
    project.declare_exactly("acme", **settings)


def make_list(numbers, price=10):
    return "Артикул;Наименование;Цена\n" + "".join(f"P{number:04};Лампа {number};{price}\n" for number in numbers)


def sweep_both(project, **options):
    """One pass, and the sweep of each kind that came of it."""
    project.sweep(**options)
    return [status.completed for status in read_statuses(project.engine, project.config).values()]


def list_prices(project):
    return {sku: amount and str(amount) for sku, amount in project.sql("SELECT sku, trim_scale(amount) FROM prices")}


@contextmanager
def serve_ftp(folder, handler=FTPHandler):
    """Yields the port, and the commands that came. The account may write, so that a test can see that it does not."""
    commands = []

    class Handler(handler):
        authorizer = DummyAuthorizer()
        auth_failed_timeout = 0

        def pre_process_command(self, line, command, argument):
            commands.append(command)
            super().pre_process_command(line, command, argument)

    logging.getLogger("pyftpdlib").addHandler(logging.NullHandler())
    Handler.authorizer.add_user(*ACCOUNT["main"].values(), str(folder), perm="elradfmw")
    server, stop = FTPServer(("127.0.0.1", 0), Handler, ioloop=IOLoop()), threading.Event()

    def run():
        while not stop.is_set():
            server.serve_forever(0.01, blocking=False, handle_exit=False)
        server.close_all()

    thread = threading.Thread(target=run, daemon=True)
    thread.start()
    try:
        yield server.address[1], commands
    finally:
        stop.set()
        thread.join()
