"""One request for a page: its threads and connections, its parameters, its paging, and its answer, good or bad."""

import tempfile
from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import quote, urlencode

import anyio
import jinja2
from psycopg.errors import QueryCanceled
from sqlalchemy import Engine, event
from sqlalchemy.exc import DBAPIError, OperationalError, ProgrammingError
from sqlalchemy.exc import TimeoutError as PoolTimeoutError
from starlette.requests import Request
from starlette.responses import HTMLResponse, Response

from ingestion_assets.operations import links
from ingestion_assets.operations.health.inspection import Inspector
from resources.config.loader import Config
from resources.database.engine import describe_database_error
from resources.database.queries import query
from resources.errors import IngestError
from resources.text import format_age, format_count, format_decimal, format_duration, format_time

ROWS_ON_A_PAGE = 25
XLSX = "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet"

_HEADERS = {
    "Content-Security-Policy": "default-src 'none'; style-src 'unsafe-inline'; img-src data:; form-action 'self'",
    "Cache-Control": "no-store",
    "X-Content-Type-Options": "nosniff",
}
_LONGEST_NUMBER = 7


class PageError(Exception):
    """It is shown in place of the page."""

    def __init__(self, status: int, title: str, advice: str) -> None:
        self.status, self.title, self.advice = status, title, advice


class Stretch(NamedTuple):
    """Part of a long list. The query parameter `name` holds its number."""

    name: str
    number: int
    size: int
    rows: Sequence[Any] = ()
    has_more: bool = False

    @property
    def offset(self) -> int:
        return (self.number - 1) * self.size

    def fill(self, rows: Sequence[Any]) -> "Stretch":
        """`rows` begin at its offset, and go on past its end if there are more."""
        return self._replace(rows=rows[: self.size], has_more=len(rows) > self.size)


@dataclass(frozen=True)
class Visit:
    request: Request
    inspector: Inspector
    engine: Engine

    @property
    def config(self) -> Config:
        if self.inspector.config is None:
            raise PageError(503, "The config has a mistake", self.inspector.mistake or "")
        return self.inspector.config

    def get(self, name: str) -> str:
        """A parameter of the path or of the query. PostgreSQL would refuse a NUL."""
        text: str = self.request.path_params.get(name) or self.request.query_params.get(name, "")
        return text.replace("\0", "\ufffd")

    def get_number(self, name: str) -> int | None:
        text = self.get(name)
        return int(text) if text.isdecimal() and len(text) <= _LONGEST_NUMBER else None

    def choose_stretch(self, name: str, size: int = ROWS_ON_A_PAGE) -> Stretch:
        return Stretch(name, self.get_number(name) or 1, size)

    def read_stretch(self, name: str, statement: str, size: int = ROWS_ON_A_PAGE, **values: object) -> Stretch:
        stretch = self.choose_stretch(name, size)
        with self.engine.connect() as connection:
            bounds = {"offset": stretch.offset, "limit": size + 1}
            return stretch.fill(connection.execute(query(statement), values | bounds).all())

    def link(self, path: str) -> str:
        """Relative, so that it holds under whatever prefix a proxy gives the pages."""
        depth = self.request.scope["raw_path"].count(b"/") - 1
        return ("../" * depth or "./") + path.removeprefix("/")

    def vary(self, changes: Mapping[str, object]) -> str:
        """This page's query, with some parameters changed. None takes one out."""
        merged = {**self.request.query_params, **changes}
        return "?" + urlencode({name: value for name, value in merged.items() if value is not None})

    def render(self, template: str, status: int = 200, /, **values: object) -> Response:
        shared = {
            "visit": self,
            "link": self.link,
            "now": datetime.now(UTC),
            "ui_url": self.inspector.operations.ui_url,
            "is_operator": "operator" in self.request.auth.scopes,
            "has_marking": bool(self.inspector.config and self.inspector.config.marking),
        }
        return HTMLResponse(_load_templates().get_template(template).render(shared | values), status, _HEADERS)

    def explain(self, error: PageError) -> Response:
        return self.render("error.html", error.status, error=error)


Page = Callable[[Visit], Response]


class Lane:
    """A few threads of its own, so that slow pages hold up neither the probes nor the pages of another lane."""

    def __init__(self, inspector: Inspector, engine: Engine, threads: int, seconds: float, is_read_only: bool) -> None:
        self._inspector, self._seconds = inspector, seconds
        self._threads = anyio.Semaphore(threads)
        self._engine = engine.execution_options()
        limits = {"timeout": f"{seconds:f}s", "is_read_only": str(is_read_only)}
        event.listen(self._engine, "begin", lambda c: c.execute(query("pages/limit_transaction"), limits))

    def serve(self, page: Page) -> Callable[[Request], Awaitable[Response]]:
        async def endpoint(request: Request) -> Response:
            return await self.run(page, request)

        return endpoint

    async def run(self, page: Page, request: Request) -> Response:
        visit = Visit(request, self._inspector, self._engine)
        # PostgreSQL ends a slow statement. This ends a wait for a thread, or for a server that says nothing.
        with anyio.move_on_after(2 * self._seconds):
            async with self._threads:
                return await anyio.to_thread.run_sync(
                    self._answer, page, visit, abandon_on_cancel=True, limiter=anyio.CapacityLimiter(1)
                )
        return visit.explain(_TOO_SLOW)

    def _answer(self, page: Page, visit: Visit) -> Response:
        try:
            return page(visit)
        except PageError as error:
            return visit.explain(error)
        except IngestError as error:
            return visit.explain(PageError(400, "That cannot be shown", str(error)))
        except PoolTimeoutError:
            return visit.explain(_TOO_SLOW)
        except (OperationalError, ProgrammingError) as error:  # The second, until the schema has been made.
            return visit.explain(_describe_failure(error))


_TOO_SLOW = PageError(503, "This took too long", "The database is busy. Try again in a minute, or ask for less.")


def _describe_failure(error: DBAPIError) -> PageError:
    if isinstance(error.orig, QueryCanceled):
        return _TOO_SLOW
    advice = f"PostgreSQL cannot be used: {describe_database_error(error)}. Try again once the status page shows it up."
    return PageError(503, "The database is not answering", advice)


def make_workbook(write: Callable[[Path], None]) -> bytes:
    """It is on disk, in a private folder, only while it is written."""
    with tempfile.TemporaryDirectory() as folder:
        write(path := Path(folder, "workbook.xlsx"))
        return path.read_bytes()


def send_workbook(name: str, write: Callable[[Path], None]) -> Response:
    disposition = {"Content-Disposition": f"attachment; filename*=UTF-8''{quote(name, safe='')}.xlsx"}
    return Response(make_workbook(write), headers=_HEADERS | disposition, media_type=XLSX)


@cache
def _load_templates() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).with_name("templates")),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        finalize=lambda value: "" if value is None else value,
    )
    environment.globals["links"] = links
    environment.filters |= {
        "age": format_age,
        "time": format_time,
        "duration": format_duration,
        "counted": format_count,
        "n": format_decimal,
        "money": lambda amount: format_decimal(amount, 2),
    }
    return environment
