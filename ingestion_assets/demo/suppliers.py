"""The simulators that the demo's `ingest.yaml` points at, as one web application."""

from starlette.applications import Starlette
from starlette.routing import Mount

from ingestion_assets.demo.goods import Shop
from ingestion_assets.demo.iek import build_iek
from ingestion_assets.demo.rest import build_cable_shop, build_lighting_shop
from ingestion_assets.demo.web import Unreliable


def build_suppliers() -> Starlette:
    cable_shops = {"demo-key-moscow": Shop("moscow", range(1, 1501)), "demo-key-ural": Shop("ural", range(101, 901))}
    simulators = {
        "iek": build_iek(Shop("iek", range(1, 4001)), "demo-login", "demo-password"),
        "cables": build_cable_shop(cable_shops),
        "lighting": build_lighting_shop(Shop("lighting", range(1001, 2201)), "demo-token"),
    }
    return Starlette(
        routes=[Mount(f"/{name}", Unreliable(app, period=12, latency_seconds=0.1)) for name, app in simulators.items()]
    )
