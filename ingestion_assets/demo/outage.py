"""Switches that take a simulated supplier down or spoil its prices, and a webhook that shows the alerts."""

from pathlib import Path

from starlette.requests import Request
from starlette.responses import Response
from starlette.types import ASGIApp, Receive, Scope, Send

from ingestion_assets.demo.simulator import reply
from resources.errors import ConfigError
from resources.redaction import printable
from resources.settings.environment import Environment

_DOWN = "lamps-are-down"
_BAD_PRICES = "sheet-has-bad-prices"


def demo_break_supplier() -> str:
    """Demo: takes the supplier of demo_lamps down, so that it goes stale and an alert is sent."""
    _find_flag(_DOWN).touch()
    return "demo_lamps now answers 503. Within two minutes it is stale, and the demo's terminal shows the alert."


def demo_send_bad_prices() -> str:
    """Demo: makes every price of demo_sheet 100 times too low, so that its next sweep is held and an alert is sent."""
    _find_flag(_BAD_PRICES).touch()
    return "demo_sheet now publishes bad prices. Materialize it, or wait two minutes, and they are held."


def demo_mend_supplier() -> str:
    """Demo: brings demo_lamps back and mends the prices of demo_sheet, so that the recoveries are sent."""
    for name in (_DOWN, _BAD_PRICES):
        _find_flag(name).unlink(missing_ok=True)
    return "demo_lamps answers, and demo_sheet has sane prices. A recovery follows the next completed sweep."


def has_bad_prices(folder: Path) -> bool:
    return (folder / _BAD_PRICES).exists()


def make_breakable(app: ASGIApp, folder: Path) -> ASGIApp:
    async def breakable(scope: Scope, receive: Receive, send: Send) -> None:
        is_down = (folder / _DOWN).exists()
        await (reply({"message": "Down for repairs"}, 503, {"Retry-After": "5"}) if is_down else app)(
            scope, receive, send
        )

    return breakable


async def print_alert(request: Request) -> Response:
    alert = await request.json()
    lines = [alert["title"], *alert["message"].splitlines()]
    print("".join(f"\n┃ {printable(line)}" for line in lines), flush=True)
    return reply({})


def _find_flag(name: str) -> Path:
    folder = Environment.load().for_demo().config_path.parent
    if not folder.is_dir():
        raise ConfigError("The demo has never run. Start it first, with `ingest demo`.")
    return folder / name
