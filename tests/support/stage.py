"""A connector's simulator, and a source declared on it."""

from starlette.responses import Response

from ingestion_assets.demo.dkc import Dkc
from ingestion_assets.demo.etm import Etm
from ingestion_assets.demo.goods import Shop
from ingestion_assets.demo.iek import Iek
from ingestion_assets.demo.russvet import Russvet
from ingestion_assets.demo.simulator import RateLimit
from ingestion_assets.demo.suppliers import build_cable_shop
from ingestion_assets.demo.systeme import Systeme

SECRET = "pl4nted-s3cret"
ACCOUNT = {"main": {"login": "partner", "password": SECRET}}
KEY = {"main": {"token": SECRET}}
REST = {
    "auth": {"type": "query", "name": "api_key"},
    "catalog": {
        "path": "products",
        "records": "items",
        "cursor": {"kind": "page_offset", "param": "page"},
        "fields": {"sku": "code", "name": "title"},
    },
    "commerce": {"path": "offers", "records": "@", "fields": {"sku": "code", "price": "price", "quantity": "stock"}},
}
SETTINGS = {
    "etm": {"credentials": ACCOUNT, "page_size": 50, "warehouses": [14, 12, 16]},
    "iek": {"credentials": ACCOUNT, "page_size": 50},
    "systeme": {"credentials": KEY, "page_size": 50},
    "russvet": {"credentials": ACCOUNT},
    "dkc": {"credentials": KEY},
    "rest": {"credentials": KEY, **REST},
}


class Stage:
    """A simulator with a clock that the test moves, and a switch that fails its requests."""

    def __init__(self, project, connector, variants, goods=130, shop=Shop):
        self.project = project
        self.connector = connector
        self.now = 1_790_000_000
        self.shop = shop(connector, range(1, goods + 1), lambda: self.now)
        self.secret = SECRET
        self.paths = []
        self.fail = lambda number: None
        # Tests of the limits switch them back on.
        unlimited = {"limit": RateLimit(1, 0)}
        simulators = {
            "etm": (Etm, {**unlimited, "job_seconds": 0}),
            "russvet": (Russvet, unlimited),
            "iek": (Iek, {}),
            "systeme": (Systeme, {}),
            "dkc": (Dkc, {}),
        }
        if connector == "rest":
            self.simulator = build_cable_shop({SECRET: self.shop})
        else:
            simulator, defaults = simulators[connector]
            self.simulator = simulator(self.shop, "partner", SECRET, **defaults | variants)

    async def __call__(self, scope, receive, send):
        self.paths.append(f"{scope['path']}?{scope['query_string'].decode()}")
        status = self.fail(len(self.paths))
        echo = Response(f"Cannot serve {self.paths[-1]} with {scope['headers']}", status or 500)
        await (echo if status else self.simulator)(scope, receive, send)

    def declare(self, name="shop", **settings):
        self.project.declare_exactly(
            name, connector=self.connector, base_url=self.url, **SETTINGS[self.connector] | settings
        )

    def sweep_both(self, name="shop"):
        return [self.project.sweep(kind, name) for kind in ("catalog", "commerce")]
