"""Dagster's private parts are used in one module, so that an upgrade has one place to look."""

import re

import dagster as dg
from dagster._annotations import is_public

from resources.packaged import PACKAGED_FILES

SOURCES = {
    str(path.relative_to(PACKAGED_FILES)): path.read_text()
    for package in ("ingestion_assets", "resources")
    for path in (PACKAGED_FILES / package).rglob("*.py")
}
ALLOWED = {"resources/runtime/private_api.py"}


def test_only_one_module_names_a_private_module_of_dagster():
    private = re.compile(r"\b(dg|dagster\w*)(\.\w+)*\._[a-z]|from dagster\S* import .*\b_[a-z]")
    assert {name for name, code in SOURCES.items() if private.search(code)} == ALLOWED


def test_only_one_module_calls_what_the_instance_does_not_document():
    def is_private(name):
        return hasattr(dg.DagsterInstance, name) and not is_public(getattr(dg.DagsterInstance, name))

    used = {name: re.findall(r"instance\.(\w+)", code) for name, code in SOURCES.items()}
    assert {name for name, members in used.items() if any(map(is_private, members))} == ALLOWED
