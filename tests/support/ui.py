"""A running UI and daemon, driven through the GraphQL API that the UI's buttons use."""

import os
import signal
import socket
import subprocess
from contextlib import contextmanager, suppress
from itertools import cycle

import httpx
import psutil

from tests.support.project import wait_for

LOCATION = {"repositoryLocationName": "supplier_ingestion", "repositoryName": "__repository__"}
# Each worker has its own, below those that the system gives out. The port after the UI's is the status page's.
_FIRST_PORT = 20_000 + 200 * (int(os.environ.get("PYTEST_XDIST_WORKER", "gw0").removeprefix("gw")) % 60)
_PORTS = cycle(range(_FIRST_PORT, _FIRST_PORT + 200, 2))


class Ui:
    def __init__(self, process, port, auth=None):
        self.auth = auth
        self.process = process
        self.port = port

    def ask(self, query, **variables):
        reply = httpx.post(
            f"http://127.0.0.1:{self.port}/graphql",
            json={"query": query, "variables": variables},
            auth=self.auth,
            timeout=300,
            verify=False,  # There is no TLS, and loading the certificates would cost more than the request.
        )
        assert "errors" not in reply.json(), reply.text
        return next(iter(reply.json()["data"].values()))

    def list_assets(self):
        assert self.process.poll() is None, "the UI has exited"
        with suppress(httpx.TransportError):
            nodes = self.ask("{ assetNodes { assetKey { path } partitionKeys } }")
            return {"/".join(node["assetKey"]["path"]): node["partitionKeys"] for node in nodes}
        return None

    def materialize(self, asset, partition):
        selector = LOCATION | {"jobName": "__ASSET_JOB", "assetSelection": [{"path": asset.split("/")}]}
        tags = [{"key": "dagster/partition", "value": partition}]
        launch = """mutation($p: ExecutionParams!) {
            launchRun(executionParams: $p) { ... on LaunchRunSuccess { run { id } } } }"""
        return self.ask(launch, p={"selector": selector, "executionMetadata": {"tags": tags}})["run"]["id"]

    def backfill(self, asset, partitions):
        launch = """mutation($p: LaunchBackfillParams!) {
            launchPartitionBackfill(backfillParams: $p) { ... on LaunchBackfillSuccess { backfillId } } }"""
        return self.ask(launch, p={"assetSelection": [{"path": asset.split("/")}], "partitionNames": partitions})[
            "backfillId"
        ]

    def terminate(self, run_id):
        self.ask("mutation($id: String!) { terminateRun(runId: $id) { __typename } }", id=run_id)

    def reload(self):
        self.ask('mutation { reloadRepositoryLocation(repositoryLocationName: "supplier_ingestion") { __typename } }')

    def get_status(self, run_id):
        return self.ask("query($id: ID!) { runOrError(runId: $id) { ... on Run { status } } }", id=run_id)["status"]

    def list_processes(self):
        return [psutil.Process(self.process.pid), *psutil.Process(self.process.pid).children(recursive=True)]

    def signal_all(self, number):
        for process in self.list_processes():
            with suppress(psutil.NoSuchProcess):
                process.send_signal(number)


def find_free_port():
    """Dagster takes seconds to bind it. Meanwhile the system could give one of its own ports to any other server."""
    while True:
        port = next(_PORTS)
        with (
            suppress(OSError),
            socket.create_server(("127.0.0.1", port)),
            socket.create_server(("127.0.0.1", port + 1)),
        ):
            return port


@contextmanager
def run_ui(*command, cwd=None, stderr=None, auth=None):
    port = find_free_port()
    with subprocess.Popen([*command, "--port", str(port)], cwd=cwd, stderr=stderr) as process:
        ui = Ui(process, port, auth)
        try:
            wait_for(ui.list_assets)
            yield ui
        finally:
            if process.poll() is None:
                ui.signal_all(signal.SIGKILL)
