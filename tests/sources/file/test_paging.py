"""A page of a table has more records only while they take little memory."""

import pytest

from resources.connectors import open_connector
from resources.sources.connector import FetchRequest
from tests.support.files import declare_file

LONG = "Длинное описание. " * 200


def list_page_sizes(project):
    source, sizes = project.config.get_source("acme"), []
    with open_connector(source, source.list_partitions("commerce")[0], project.engine) as connector:
        boundary = connector.strategy.initial()
        while not boundary.done:
            result = connector.fetch(FetchRequest(connector.credential, boundary))
            boundary = connector.strategy.advance(boundary, result.marker)
            sizes.append(len(result.records))
    return sizes


@pytest.mark.parametrize(
    ("names", "warehouses", "sizes"),
    [
        (["Лампа"] * 6500, 1, [5000, 1500]),
        (["Лампа"] * 5000, 1, [5000]),
        (["Лампа"] * 5012, 1, [5012]),
        ([LONG] * 2500, 1, [1000, 1000, 500]),
        (["Лампа"] * 1000 + [LONG] * 2500, 1, [2000, 1000, 500]),
        (["Лампа"] * 2500, 30, [1000, 1000, 500]),
    ],
    ids=["short", "one full page", "a short rest", "long", "long further down", "many rows each"],
)
def test_page_sizes(project, names, warehouses, sizes):
    content = "Артикул;Наименование;Остаток\n" + "".join(f"P{sku};{name};5\n" for sku, name in enumerate(names))
    quantities = {f"w{number}": "Остаток" for number in range(warehouses)}
    declare_file(project, content, commerce={"fields": {"sku": "Артикул", "quantity": quantities}})
    assert list_page_sizes(project) == sizes
