"""A `file` source in a test's project."""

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
