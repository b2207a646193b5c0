"""A table's constants that were stored among the attributes too."""

from msgspec.structs import replace

from ingestion_assets.sweeps import records
from resources.database.queries import SQL_DIRECTORY
from tests.support.files import declare_file

MIGRATION = SQL_DIRECTORY / "migrations" / "0016_constants_in_attributes.sql"
CATALOG = {"fields": {"sku": "Артикул", "name": "Наименование", "brand": {"value": "EKF"}, "pack_size": {"value": 0}}}
LIST = "Артикул;Наименование;_unit\nA;{};шт\nB;Лампа;\n"
SHOWN = {
    "products": "SELECT sku, name, changed_at, attributes FROM products WHERE source = 'acme' ORDER BY 1",
    "history": "SELECT sku, name, valid_from, attributes FROM product_history WHERE source = 'acme' ORDER BY 1, 3",
    "feed": "SELECT change_id, sku, name, attributes FROM changes WHERE source = 'acme' ORDER BY 1",
}


def test_constants_leave_the_attributes_and_that_is_no_change(project, supplier, monkeypatch):
    project.declare_exactly("api", connector="file", url="other.csv", catalog={"fields": {"sku": "Артикул"}})
    (project.folder / "other.csv").write_text("Артикул\nA\n", encoding="utf-8")
    project.sweep("catalog", "api")
    project.declare("api", catalog={"fields": {"sku": "art", "brand": "maker"}})
    supplier.serve([{"art": "A", "maker": "EKF", "_brand": "EKF"}])
    project.sweep("catalog", "api")
    prepare_rows, constants = records.prepare_rows, {"_brand": "EKF", "_pack_size": "0"}
    with monkeypatch.context() as older_release:
        older_release.setattr(
            records,
            "prepare_rows",
            lambda rows: prepare_rows(replace(row, attributes=row.attributes | constants) for row in rows),
        )
        for name in ("Щит", "Щиток"):
            declare_file(project, LIST.format(name), catalog=CATALOG, commerce=None)
            project.sweep("catalog")
    before = {view: project.sql(statement) for view, statement in SHOWN.items()}
    assert [len(rows) for rows in before.values()] == [2, 3, 3]
    assert all(constants.items() <= row[-1].items() for rows in before.values() for row in rows)

    with project.engine.begin() as connection:
        connection.exec_driver_sql(MIGRATION.read_text(encoding="utf-8"))
    sweep = project.sweep("catalog", full=True)

    assert (sweep.records, sweep.changed) == (2, 0)
    for view, statement in SHOWN.items():
        assert project.sql(statement) == [(*row[:-1], {"_unit": "шт"} if "A" in row else {}) for row in before[view]]
    assert project.column("SELECT attributes FROM products WHERE source = 'api'") == [{"_brand": "EKF"}]
