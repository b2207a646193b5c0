"""Any JSON or XML API, declared in YAML alone."""

from collections.abc import Iterable, Sequence
from typing import Any

from resources.cursors.boundary import PageBoundary
from resources.cursors.stages import StagedStrategy
from resources.cursors.strategies import CursorStrategy
from resources.errors import BadRecordError
from resources.http.auth import Auth, TokenAuth
from resources.sources.connector import Context, FetchRequest, FetchResult, MappedConnector
from resources.sources.lines import RecordBatch
from resources.sources.rest.auth import build_rest_auth
from resources.sources.rest.settings import RestSettings
from resources.sources.rest.step import Step
from resources.sources.rows import RowRules


class RestConnector(MappedConnector):
    settings: RestSettings
    is_declared = True

    def __init__(self, context: Context) -> None:
        self._block = getattr(context.source.settings, context.kind)
        self._steps = list(self._build_steps(context))
        self._stages = [stage for step in self._steps for stage in step.stages]
        self._staged = StagedStrategy(self._stages)
        self._steps_by_stage = {stage.name: step for step in self._steps for stage in step.stages}
        self.unread_paths = sorted(set.intersection(*(step.unread_paths for step in self._steps)))
        super().__init__(context)

    def _build_steps(self, context: Context) -> Iterable[Step]:
        if not hasattr(self._block, "steps"):
            yield Step(self._block, "", context.kind, context, lambda: self.http)
            return
        for place, settings in enumerate(self._block.steps):
            # Quarantine keeps this name. With the path in it, a record is never replayed by another step's mapping.
            name = f"step {place + 1} ({context.credential.secrets.conceal(settings.path)})"
            yield Step(settings, name, f"{context.kind}.steps.{place}", context, lambda: self.http)

    def build_strategy(self) -> CursorStrategy:
        is_plain = [stage.name for stage in self._stages] == [""]
        return self._stages[0].paging if is_plain else self._staged

    def build_auth(self) -> Auth | TokenAuth:
        return build_rest_auth(
            self.settings, self.credential, lambda *args, **options: self.http.sign_in(*args, **options)
        )

    def fetch(self, request: FetchRequest) -> FetchResult:
        stage, parent = self._staged.locate(request.boundary.listing)
        return self._steps_by_stage[stage.name].fetch(stage, parent, request.boundary)

    def read_sku(self, record: dict[str, Any], listing: str) -> Any:
        return self._find_step(listing).read_sku(record)

    def parse_lines(self, lines: RecordBatch, listing: str) -> None:
        self._find_step(listing).parse_lines(lines)

    def get_row_rules(self, listing: str) -> RowRules:
        try:
            return self._find_step(listing).rules
        except BadRecordError:
            return RowRules()

    def list_complete_stock(self, final: PageBoundary) -> list[str] | None:
        return [] if getattr(self._block, "absent_stock", None) == "zero" else None

    def describe_paging(self, listing: str) -> str:
        stage, _ = self._staged.locate(listing)
        return self._steps_by_stage[stage.name].describe_end(stage)

    def review(self, records: Sequence[Any], listing: str) -> list[str]:
        warnings = self._find_step(listing).mapping.explain_unmatched(records) if records else []
        if self.settings.auth.type == "none" and self.credential.values:
            warnings.append("The credential is never sent, as the source has no `auth`.")
        return warnings

    def _find_step(self, listing: str) -> Step:
        if len(self._steps) == 1 and not listing.startswith("step "):
            return self._steps[0]
        try:
            return self._steps_by_stage[self._staged.locate(listing)[0].name]
        except (KeyError, ValueError):
            raise BadRecordError("The step that fetched it has left the config.") from None
