"""The simulators that the demo's `ingest.yaml` points at, as one web application."""

from functools import partial
from pathlib import Path

from starlette.applications import Starlette
from starlette.routing import Mount, Route
from starlette.types import ASGIApp

from ingestion_assets.demo.dkc import Dkc
from ingestion_assets.demo.etm import Etm
from ingestion_assets.demo.goods import Shop
from ingestion_assets.demo.iek import Iek
from ingestion_assets.demo.outage import has_bad_prices, make_breakable, print_alert
from ingestion_assets.demo.registry import Registry
from ingestion_assets.demo.rest import build_cable_shop
from ingestion_assets.demo.russvet import Russvet
from ingestion_assets.demo.spreadsheet import build_spreadsheet_shop
from ingestion_assets.demo.systeme import Systeme
from ingestion_assets.demo.web import Unreliable


def build_suppliers(folder: Path) -> Starlette:
    cable_shops = {"demo-key-moscow": Shop("moscow", range(1, 901)), "demo-key-ural": Shop("ural", range(101, 601))}
    simulators: dict[str, ASGIApp] = {
        "etm": Etm(Shop("etm", range(1, 501))),
        "iek": Iek(Shop("iek", range(1, 2001))),
        "systeme": Systeme(Shop("systeme", range(201, 701)), sends_links=True),
        "russvet": Russvet(Shop("russvet", range(1, 801))),
        "dkc": Dkc(Shop("dkc", range(301, 1301))),
        "registry": Registry(),
        "cables": build_cable_shop(cable_shops),
        "sheet": build_spreadsheet_shop(Shop("sheet", range(1, 401)), partial(has_bad_prices, folder)),
    }
    faulty = [Mount(f"/{name}", Unreliable(app, period=12, latency_seconds=0.05)) for name, app in simulators.items()]
    lamps = make_breakable(build_cable_shop({"demo-key-lamps": Shop("lamps", range(1, 201))}), folder)
    return Starlette(routes=[*faulty, Mount("/lamps", lamps), Route("/alerts", print_alert, methods=["POST"])])
