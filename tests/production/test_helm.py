"""The Helm values and the manual's steps for them, as far as they can be tried with no cluster."""

import base64
import os
import re
import shutil
import subprocess

import dagster as dg
import pytest
import yaml
from sqlalchemy import make_url

from resources.packaged import PACKAGED_FILES
from resources.settings.environment import Environment
from tests.support.instance import Dagster

VALUES = yaml.safe_load((PACKAGED_FILES / "deploy/helm-values.yaml").read_text())
DOT_ENV = """\
# As people write it.
INGEST_DATABASE_URL="postgresql://ingest:p%40ss@db.example/ingest"
export ACME_TOKEN='a b#c'   # Renewed in May.
ACME_PASSWORD="пароль \\"1\\""\r
"""


def spell_as_dagster_yaml(block):
    """The chart's keys are Dagster's own, in camel case."""
    return {re.sub("[A-Z]", lambda capital: f"_{capital[0].lower()}", key): value for key, value in block.items()}


def test_the_values_keep_the_limits_and_the_retention_of_dagster_yaml():
    ours = yaml.safe_load((PACKAGED_FILES / "dagster.yaml").read_text())
    daemon = VALUES["dagsterDaemon"]
    assert daemon["runCoordinator"]["enabled"]
    assert daemon["runCoordinator"]["type"] == ours["run_coordinator"]["class"]
    queue = spell_as_dagster_yaml(daemon["runCoordinator"]["config"]["queuedRunCoordinator"])
    assert queue == ours["concurrency"]["runs"]
    assert {name: spell_as_dagster_yaml(VALUES["retention"][name]) for name in ours["retention"]} == ours["retention"]
    assert (daemon["runRetries"]["enabled"], daemon["runMonitoring"]["enabled"]) == ("run_retries" in ours, True)


@pytest.mark.slow
def test_the_values_limit_tags_that_our_runs_really_have(project, dagster):
    project.declare(catalog={"cron": "@daily"})
    (request,) = dagster.tick()
    tags = dagster.materialize().dagster_run.tags | request.tags
    limits = VALUES["dagsterDaemon"]["runCoordinator"]["config"]["queuedRunCoordinator"]["tagConcurrencyLimits"]
    assert {limit["key"]: tags.get(limit["key"]) for limit in limits} == {
        "ingest/scope": "acme/catalog/default",
        "ingest/kind": limits[1]["value"],
    }


@pytest.mark.slow
@pytest.mark.parametrize("scheme", [VALUES["postgresql"]["postgresqlScheme"], None])
def test_a_sweep_runs_on_dagsters_own_storage_as_the_chart_sets_it_up(project, supplier, scheme):
    """Without a scheme, as in the values of 0.1.0, the chart gives a plain `postgresql://` URL."""
    url = make_url(os.environ["INGEST_DATABASE_URL"])
    database = {"username": url.username, "password": "unused", "hostname": "", "db_name": url.database}
    database |= {"params": dict(url.query), **({"scheme": scheme} if scheme else {})}
    supplier.serve("AB")
    overrides = {"storage": {"postgres": {"postgres_db": database}}}
    with dg.DagsterInstance.local_temp(str(project.folder), overrides=overrides) as instance:
        assert Dagster(instance).materialize().success
    assert project.column("SELECT status FROM public.runs") == ["SUCCESS"]
    assert project.active_skus() == ["A", "B"]


@pytest.mark.skipif(not shutil.which("kubectl"), reason="kubectl is not installed.")
def test_the_manuals_kubectl_steps_give_every_pod_the_right_secrets(tmp_path, supplier):
    (tmp_path / "ingest.yaml").write_text("timezone: UTC\n")
    (tmp_path / ".env").write_text(DOT_ENV)
    (tmp_path / "postgresql-password").write_text("s3cret word\n")
    steps = re.findall(r"(?m)^.*kubectl create .*$", (PACKAGED_FILES / "docs/how-to/deploy.md").read_text())
    options = f"--dry-run=client --validate=false --output=yaml --kubeconfig=/dev/null --server={supplier.url}"
    script = "\n".join([f'kubectl() {{ echo ---; command kubectl "$@" {options}; }}', *steps])
    made = {
        each["metadata"]["name"]: {
            key: base64.b64decode(value) if each["kind"] == "Secret" else value.encode()
            for key, value in each["data"].items()
        }
        for each in yaml.safe_load_all(subprocess.check_output(["sh", "-ec", script]))
    }

    assert made[VALUES["global"]["postgresqlSecretName"]] == {"postgresql-password": b"s3cret word"}
    health = VALUES["extraManifests"][0]["spec"]["template"]["spec"]
    for number, pod in enumerate([*VALUES["dagster-user-deployments"]["deployments"], health]):
        (mount,) = [m for m in pod.get("containers", [pod])[0]["volumeMounts"] if m["mountPath"] == "/config"]
        (volume,) = [volume for volume in pod["volumes"] if volume["name"] == mount["name"]]
        (folder := tmp_path / str(number)).mkdir()
        for source in volume["projected"]["sources"]:
            for name, content in made[(source.get("secret") or source["configMap"])["name"]].items():
                (folder / name).write_bytes(content)
        environment = Environment.load(folder / "ingest.yaml")
        assert environment.config_path.read_text() == "timezone: UTC\n"
        assert environment.database_url == "postgresql://ingest:p%40ss@db.example/ingest"
        assert [environment.variables[f"ACME_{name}"] for name in ("TOKEN", "PASSWORD")] == ["a b#c", 'пароль "1"']
