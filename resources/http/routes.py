"""How each host is reached: through which proxy, trusting which authority, and showing which certificate."""

import ssl
import threading
from urllib import request as proxy_rules

import httpx

from resources.errors import ConfigError
from resources.settings.common import HttpSettings

_PROXY_VARIABLES = ("http_proxy", "https_proxy", "all_proxy", "no_proxy")


class Routes(httpx.BaseTransport):
    """`ca_file`, `client_cert` and `proxy` hold for the configured host alone. Any other goes by the environment."""

    def __init__(self, settings: HttpSettings) -> None:
        self._settings = settings
        self._lock = threading.Lock()
        self._transports: dict[tuple[str, bytes], httpx.HTTPTransport] = {}

    def handle_request(self, request: httpx.Request) -> httpx.Response:
        origin = (request.url.scheme, request.url.netloc)
        with self._lock:
            if origin not in self._transports:
                self._transports[origin] = self._build_transport(request.url)
        return self._transports[origin].handle_request(request)

    def close(self) -> None:
        for transport in list(self._transports.values()):
            transport.close()

    def _build_transport(self, url: httpx.URL) -> httpx.HTTPTransport:
        is_own = url.host == httpx.URL(f"//{self._settings.host}").host
        proxy = (is_own and self._settings.proxy) or self._find_proxy(url)
        # Loading the authorities takes longer than most requests. Plain HTTP gets a context that trusts nobody.
        is_plain = url.scheme == "http"
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT) if is_plain else self._build_tls_context(is_own=is_own)
        try:
            return httpx.HTTPTransport(verify=context, proxy=proxy)
        except (ValueError, httpx.InvalidURL):  # Its message would quote the proxy's password.
            raise ConfigError(
                f"The proxy for {url.host} cannot be used. In `proxy`, HTTPS_PROXY, HTTP_PROXY or ALL_PROXY, "
                "write it like http://host:3128 or socks5://host:1080."
            ) from None

    def _find_proxy(self, url: httpx.URL) -> str | None:
        variables = self._settings.variables
        proxies = proxy_rules.getproxies() | {
            name.removesuffix("_proxy"): value
            for name in _PROXY_VARIABLES
            if (value := variables.get(name) or variables.get(name.upper()))
        }
        if proxy_rules.proxy_bypass_environment(url.netloc.decode(), proxies):  # type: ignore[attr-defined]
            return None
        proxy = proxies.get(url.scheme) or proxies.get("all")
        return proxy if not proxy or "://" in proxy else f"http://{proxy}"

    def _build_tls_context(self, *, is_own: bool) -> ssl.SSLContext:
        settings = self._settings
        ca_file = (is_own and settings.ca_file) or settings.variables.get("SSL_CERT_FILE")
        ca_folder = None if ca_file else settings.variables.get("SSL_CERT_DIR")
        try:
            if ca_file:
                context = ssl.create_default_context(cafile=settings.locate(ca_file))
            elif ca_folder:
                context = ssl.create_default_context(capath=settings.locate(ca_folder))
            else:
                context = httpx.create_ssl_context(trust_env=False)
        except OSError as error:
            raise ConfigError(
                f"The authority's certificate {settings.locate(ca_file or ca_folder or '')} cannot be read: "
                f"{error.strerror}. Point ca_file or SSL_CERT_FILE at a PEM file."
            ) from None
        if is_own and settings.client_cert:
            certificate, *key = map(settings.locate, settings.client_cert)
            try:
                context.load_cert_chain(certificate, key[0] if key else None, password="")
            except OSError as error:
                raise ConfigError(
                    f"client_cert {certificate} cannot be read: {error.strerror}. Give one PEM file that holds the "
                    "certificate and its key, or a list of the two. The key must have no password."
                ) from None
        return context
