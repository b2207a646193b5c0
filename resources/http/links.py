"""Addresses: the `Link` header, queries that keep their spelling, and which links may be followed."""

import re
from collections.abc import Mapping, Sequence
from urllib.parse import quote, unquote_plus, urlencode

import httpx

Params = Mapping[str, str | int | Sequence[str]]

# RFC 8288, section 3. httpx and requests cut a target at its first semicolon, and httplink refuses a bare parameter.
_PARAMETER = r'\s*;\s*([^\s=;,]*)\s*(?:=\s*("(?:[^"\\]|\\.)*"|[^;,]*))?'
_LINK = re.compile(rf"<(?P<target>[^>]*)>(?P<parameters>(?>(?:{_PARAMETER})*))")


def find_next_link(header: str) -> str | None:
    for link in _LINK.finditer(header):
        # Of a repeated parameter, the first counts.
        parameters = {name.lower(): value for name, value in reversed(re.findall(_PARAMETER, link["parameters"]))}
        is_about_another_page = parameters.get("anchor", "").strip('"')
        if "next" in parameters.get("rel", "").strip("\"' ").lower().split() and not is_about_another_page:
            return link["target"].strip()
    return None


def add_params(url: httpx.URL, params: Params | None) -> httpx.URL:
    """The rest of the query stays byte for byte, since it may be signed. A space is %20, which every server reads."""
    if not params:
        return url
    kept = [pair for pair in url.query.decode().split("&") if pair and _read_name(pair) not in params]
    added = urlencode(params, doseq=True, safe="$", quote_via=quote)
    return url.copy_with(query="&".join(filter(None, [*kept, added])).encode())


def join_on_origin(base: httpx.URL, link: str) -> httpx.URL | None:
    """The link, if it is on the origin of `base`.

    A server behind a proxy often names itself with the wrong scheme. Such a link is asked for on our own origin.
    """
    try:
        url = base.join(link)
    except (httpx.InvalidURL, ValueError):
        return None
    if url.host != base.host or url.scheme not in ("http", "https"):
        return None
    if url.scheme == base.scheme:
        return url if url.port == base.port else None
    is_same_port = url.port is None or url.port == (base.port or (443 if base.scheme == "https" else 80))
    return url.copy_with(scheme=base.scheme, port=base.port) if is_same_port else None


def _read_name(pair: str) -> str:
    return unquote_plus(pair.partition("=")[0])
