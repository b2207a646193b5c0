"""Drafts where a source is and how it signs in. Each secret gets a variable, and its value goes to `.env`."""

import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import unquote, unquote_plus

from ingestion_assets.drafting.draft import Block
from resources.errors import ConfigError
from resources.files.transport import Location
from resources.settings.environment import Environment
from resources.settings.source import make_identifier

_URL = re.compile(
    r"(?P<scheme>(?!file:)[a-z0-9]+://)(?:(?P<account>[^/]*)@)?(?P<host>[^/?#]*)(?P<rest>.*)", re.IGNORECASE | re.DOTALL
)
_SECRET_NAME = re.compile(
    r"key(?!word)|token|secret|pass|pwd|psw|sig(n|$)|auth|cred|hash|hmac|sess|^sid$|jwt|access|licen|^(code|pin|pw)$",
    re.IGNORECASE,
)
_UUID = re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}", re.IGNORECASE)
_CHANGE_OF_KIND = re.compile(r"(?=[a-z][A-Z\d]|[A-Z]\d|\d[A-Za-z])")
_SUFFIX = re.compile(r"(\.[A-Za-z]{2,4})*$")


@dataclass
class Address:
    """As the config will have it."""

    source: str
    url: str = ""
    access: Block = field(default_factory=Block)
    """The keys that go with `url`."""
    secrets: dict[str, str] = field(default_factory=dict)
    """By their variables."""

    def hide(self, name: str, secret: str) -> str:
        """What stands for it in the config. A variable that was typed stands for itself."""
        if "${" in secret or not secret:
            return secret
        variable = make_identifier(f"{'_' * self.source[0].isdigit()}{self.source}_{name}").upper()
        while self.secrets.setdefault(variable, secret) != secret:
            variable += "_2"
        return f"${{{variable}}}"

    def __repr__(self) -> str:
        return f"Address({self.url!r})"


def draft_address(name: str, url: str, header_lines: Sequence[str], mail: Mapping[str, str], folder: Path) -> Address:
    """`folder` is the config's. A relative path starts at the working folder, as on any command line."""
    address = Address(name)
    if parts := _URL.fullmatch(url):
        is_http = parts["scheme"].lower().startswith("http")
        rest = _hide_keys(address, parts["rest"]) if is_http else parts["rest"]
        address.url = parts["scheme"] + parts["host"] + rest
        location = _parse(address.url)
        login, _, password = (parts["account"] or "").partition(":")
        if location.is_mail and not (login and mail.get("from")):
            raise ConfigError(
                "Mail needs a login and a sender: imaps://LOGIN@HOST/INBOX --from prices@supplier.example"
            )
        if login:
            # Alone, or for a store, the login is a key.
            is_key = location.scheme == "s3" or (is_http and not password)
            account = {"login": address.hide("login_key", unquote(login)) if is_key else unquote(login)}
            if password or location.is_mail:
                variable = f"${{{make_identifier(name).upper()}_PASSWORD}}"
                account["password"] = address.hide("password", unquote(password)) or variable
            address.access.add("credentials", {"main": account})
            if is_http:
                address.access.add("auth", {"type": "basic"})
    elif url.startswith("${"):
        address.url = url
    else:
        path = Path(os.path.normpath(Path(_parse(url).path).expanduser().absolute()))
        if path.is_dir():  # It means its files of the kind that the largest is.
            largest = max(filter(Path.is_file, path.iterdir()), key=lambda file: file.stat().st_size, default=Path())
            path /= f"*{largest.suffix}"
        address.url = f"./{path.relative_to(folder)}" if path.is_relative_to(folder) else str(path)
    if mail:
        address.access.add("mail", dict(mail))
    if not all(line.partition(":")[2].strip() for line in header_lines):
        raise ConfigError("--header needs a name and a value, as in --header 'Authorization: Bearer ${ACME_TOKEN}'.")
    if headers := [[part.strip() for part in line.split(":", 1)] for line in header_lines]:
        address.access.add("headers", {header: address.hide(header, value) for header, value in headers})
    return address


def _parse(url: str) -> Location:
    try:
        return Location.parse(url)
    except ValueError as error:
        raise ConfigError(f"FILE_OR_URL {error}.") from None


def _hide_keys(address: Address, path_and_query: str) -> str:
    def hide_segment(segment: str) -> str:
        stem = _SUFFIX.sub("", segment, count=1)
        return address.hide("url_key", stem) + segment[len(stem) :] if _looks_like_a_key(stem) else segment

    def hide_param(param: str) -> str:
        name, equals, value = param.partition("=")
        if not equals:
            return hide_segment(param)
        is_secret = _SECRET_NAME.search(unquote(name)) or _looks_like_a_key(value)
        return f"{name}={address.hide(name, value)}" if is_secret else param

    path, mark, query = path_and_query.partition("#")[0].partition("?")
    segments = path.split("/")
    for place, before in enumerate(["", *segments[:-1]]):
        is_named = re.fullmatch(r"(api[-_]?|access[-_]?)?(key|token|secret)", before, re.IGNORECASE)
        segments[place] = address.hide("url_key", segments[place]) if is_named else hide_segment(segments[place])
    return "/".join(segments) + mark + "&".join(map(hide_param, query.split("&")))


def _looks_like_a_key(text: str) -> bool:
    """It changes between letters, capitals and digits as words and dates do not, or is too long for either."""
    runs = re.findall(r"[A-Za-z0-9]+", unquote_plus(text))
    changes = [(len(run), len(_CHANGE_OF_KIND.findall(run))) for run in runs]
    return bool(_UUID.search(text)) or any(size >= 20 or (size >= 8 and count >= 3) for size, count in changes)


def add_secrets(environment: Environment, secrets: Mapping[str, str]) -> Environment:
    for variable, secret in secrets.items():
        if environment.variables.get(variable, secret) != secret:
            raise ConfigError(f"{variable} is set already, to something else. Remove it, or choose another name.")
    return Environment(environment.config_path, environment.home, {**environment.variables, **secrets})


def save_secrets(path: Path, secrets: Mapping[str, str]) -> None:
    """Appends them to a `.env`. One that is new can be read by its owner alone."""
    quoted = {name: secret.replace("\\", "\\\\").replace("'", "\\'") for name, secret in secrets.items()}
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.touch(mode=0o600)
        is_ended = path.read_bytes()[-1:] in (b"", b"\n")
        with path.open("a", encoding="utf-8") as file:
            file.write("\n" * (not is_ended) + "".join(f"{name}='{secret}'\n" for name, secret in quoted.items()))
    except OSError as error:
        raise ConfigError(f"{path} cannot be written: {error.strerror}. Check its permissions.") from None
