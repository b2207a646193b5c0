import dagster as dg
import pytest

import ingestion_assets
from ingestion_assets import build_definitions
from resources.settings.source import Partition
from tests.support.supplier import Answer, make_skus


def read_checks(result):
    return {check.check_name: check for check in result.get_asset_check_evaluations()}


def read_failure(result):
    return result.get_step_failure_events()[0].step_failure_data.error.message


def test_definitions_load_with_no_secret_and_no_database(tmp_path):
    (tmp_path / "ingest.yaml").write_text(
        """
        sources:
          my-iek:
            connector: iek
            credentials: {a: {login: "${UNSET}"}, b: {}}
            catalog: {cron: "@daily"}
            commerce: {needs_catalog: true}
          other: {connector: iek}
        """
    )
    definitions = build_definitions(tmp_path / "ingest.yaml")
    dg.Definitions.validate_loadable(definitions)

    specs = {spec.key.to_user_string(): spec for spec in definitions.resolve_all_asset_specs()}
    assert specs["my-iek/catalog"].partitions_def.get_partition_keys() == ["a", "b"]
    assert [dep.asset_key.path for dep in specs["my-iek/commerce"].deps] == [["my-iek", "catalog"]]
    assert not specs["other/commerce"].deps
    assert [schedule.name for schedule in definitions.schedules] == ["my_iek_catalog_schedule", "retention_schedule"]
    assert {item.default_status.value for item in (*definitions.schedules, *definitions.sensors)} == {"RUNNING"}
    assert not (tmp_path / "state home").exists()


def test_every_public_name_imports():
    assert [getattr(ingestion_assets, name).__name__ for name in ingestion_assets.__all__] == ingestion_assets.__all__


@pytest.mark.slow
def test_only_a_completed_sweep_is_a_materialization(project, supplier, dagster):
    supplier.serve("AB", Answer(status=500))
    failed = dagster.materialize()
    supplier.serve("AB", "C", Answer(status=429, headers={"Retry-After": "3600"}))
    paused = dagster.materialize()
    project.end_waits()
    supplier.serve("AB", "C", ["D", {}])
    complete = dagster.materialize()

    assert [result.success for result in (failed, paused, complete)] == [False, True, True]
    assert not failed.get_asset_materialization_events() + paused.get_asset_materialization_events()
    (materialization,) = complete.asset_materializations_for_node("acme__catalog")
    expected = {"pages": 4, "added": 4, "changed": 0, "retired": 0, "quarantined": 1, "resumed_from": 3}
    assert {name: materialization.metadata[name] for name in expected} == {
        name: dg.MetadataValue.int(value) for name, value in expected.items()
    }


@pytest.mark.slow
def test_failed_check_is_not_hidden_by_another_partition(project, supplier, dagster):
    project.declare(credentials={"north": {}, "south": {}})
    supplier.serve(["A", {"title": "no SKU"}])
    project.sweep(credential="north")
    supplier.serve("A")

    check = read_checks(dagster.materialize(partition="south"))["quarantine"]
    assert not check.passed
    assert (
        "acme/catalog/north failed the quarantine check. Its last sweep could not store 1 record." in check.description
    )
    assert read_checks(dagster.materialize(partition="north"))["quarantine"].passed


@pytest.mark.slow
def test_empty_catalog_fails_a_check_until_it_is_approved(project, supplier, dagster):
    supplier.serve(make_skus(100))
    project.sweep()
    supplier.serve()

    assert not read_checks(dagster.materialize())["held_retirements"].passed
    assert len(project.active_skus()) == 100

    config = {"ops": {"approve_retirements": {"config": {"source": "acme"}}}}
    assert dagster.materialize("approve_retirements", None, run_config=config).success
    assert project.active_skus() == []
    assert read_checks(dagster.materialize())["held_retirements"].passed


@pytest.mark.slow
def test_missing_secret_fails_only_its_own_source(project, supplier, dagster):
    project.declare("locked", credentials={"default": {"token": "${NOT_SET}"}})
    supplier.serve("A")
    assert "needs the variable NOT_SET" in read_failure(dagster.materialize("locked_catalog_sweep"))
    assert dagster.materialize().success


@pytest.mark.slow
def test_second_run_fails_and_names_the_first(project, dagster):
    with project.cursors.lock(Partition("acme", "catalog", "default"), "the-first-run"):
        assert "held by run the-first-run" in read_failure(dagster.materialize())


def test_dagster_keeps_its_tables_in_its_own_schema(project, dagster):
    schemas = "SELECT DISTINCT schemaname FROM pg_tables WHERE tablename IN ('runs', 'event_logs', 'job_ticks')"
    assert project.column(schemas) == ["dagster"]
