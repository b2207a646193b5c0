"""Reads the registry's items. They are matched by `requestedCis`, never by position."""

from collections.abc import Iterable
from typing import Any, NamedTuple

from resources.redaction import printable, shorten

NOT_FOUND = "NOT_FOUND"


class State(NamedTuple):
    status: str
    status_ex: str | None = None
    owner_inn: str | None = None
    parent: str | None = None
    withdraw_reason: str | None = None
    mark_withdraw: bool | None = None
    blocked_by: str | None = None
    owner_name: str | None = None
    product_name: str | None = None
    product_group: str | None = None

    @property
    def compared(self) -> tuple[Any, ...]:
        """What counts as a change. The names after these are only recorded with one."""
        return (*self[:5], bool(self.mark_withdraw), self.blocked_by)


Answers = dict[str, State | str]
"""By code: its state, or why the registry would not give one. A code that was omitted is absent."""


def read_answers(items: Iterable[Any], codes: Iterable[str]) -> Answers:
    asked = set(codes)
    best: dict[str, tuple[dict[str, Any], State | str]] = {}
    for item in items:
        info = item.get("cisInfo") if isinstance(item, dict) else None
        if not isinstance(info, dict) or not isinstance(code := info.get("requestedCis"), str) or code not in asked:
            continue
        candidate = (info, _read_item(item, info))
        best[code] = min(best[code], candidate, key=_rank) if code in best else candidate
    return {code: answer for code, (_, answer) in best.items()}


def _rank(candidate: tuple[dict[str, Any], State | str]) -> tuple[Any, ...]:
    """A tobacco code can get two items. The choice must not depend on their order, or history would flip."""
    info, answer = candidate
    is_found = isinstance(answer, State) and answer.status != NOT_FOUND
    return not is_found, info.get("generalPackageType") != "UNIT", info.get("cis") != info["requestedCis"], str(answer)


def _read_item(item: dict[str, Any], info: dict[str, Any]) -> State | str:
    status = _read_text(info.get("status"))
    if status is None:
        if str(item.get("errorCode")) == "404":
            return State(NOT_FOUND)
        return f"The registry gave no status: {shorten(str([item.get('errorCode'), item.get('errorMessage')]))}"
    status_ex, withdrawn, authorities = _read_text(info.get("statusEx")), info.get("markWithdraw"), info.get("ogvs")
    return State(
        status=status,
        status_ex=None if status_ex == "EMPTY" else status_ex,
        owner_inn=_read_text(info.get("ownerInn")),
        parent=_read_text(info.get("parent")),
        withdraw_reason=_read_text(info.get("withdrawReason")),
        mark_withdraw=withdrawn if isinstance(withdrawn, bool) else None,
        blocked_by=_read_text(", ".join(sorted(map(str, authorities)))) if isinstance(authorities, list) else None,
        owner_name=_read_text(info.get("ownerName")),
        product_name=_read_text(info.get("productName")),
        product_group=_read_text(info.get("productGroup")),
    )


def _read_text(value: Any) -> str | None:
    if value is None:
        return None
    text = str(value).strip()
    return (text if text.isprintable() else printable(text)) or None
