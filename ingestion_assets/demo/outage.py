"""A switch that takes one simulated supplier down, and a webhook that shows the alerts."""

from pathlib import Path

from starlette.requests import Request
from starlette.responses import Response
from starlette.types import ASGIApp, Receive, Scope, Send

from ingestion_assets.demo.web import reply
from resources.errors import ConfigError
from resources.redaction import printable
from resources.settings.environment import Environment

_FLAG = "lamps-are-down"


def demo_break_supplier() -> str:
    """Demo: takes the supplier of demo_lamps down, so that it goes stale and an alert is sent."""
    _find_flag().touch()
    return "demo_lamps now answers 503. Within two minutes it is stale, and the demo's terminal shows the alert."


def demo_mend_supplier() -> str:
    """Demo: brings demo_lamps back, so that its sweep completes and the recovery is sent."""
    _find_flag().unlink(missing_ok=True)
    return "demo_lamps answers again. The recovery follows its next completed sweep."


def make_breakable(app: ASGIApp, folder: Path) -> ASGIApp:
    async def breakable(scope: Scope, receive: Receive, send: Send) -> None:
        is_down = (folder / _FLAG).exists()
        await (reply({"message": "Down for repairs"}, 503, {"Retry-After": "5"}) if is_down else app)(
            scope, receive, send
        )

    return breakable


async def print_alert(request: Request) -> Response:
    alert = await request.json()
    lines = [alert["title"], *alert["message"].splitlines()]
    print("".join(f"\n┃ {printable(line)}" for line in lines), flush=True)
    return reply({})


def _find_flag() -> Path:
    folder = Environment.load().for_demo().config_path.parent
    if not folder.is_dir():
        raise ConfigError("The demo has never run. Start it first, with `ingest demo`.")
    return folder / _FLAG
