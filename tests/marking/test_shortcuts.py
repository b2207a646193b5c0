"""What makes a check or an import quick must not change what is stored."""

import json
from concurrent.futures import ThreadPoolExecutor

import pytest

from ingestion_assets.marking.imports import chunks
from ingestion_assets.marking.imports.importer import Importer
from ingestion_assets.marking.queue import read_backlog
from ingestion_assets.operations import retention
from resources.config.settings import RetentionSettings
from resources.registry import answers
from resources.registry.settings import CodeRules
from tests.support.codes import INTRODUCED, RETIRED, make_codes
from tests.support.supplier import Answer


def pass_days(codes, code, *states):
    for state in states:
        codes.states[code] = state
        codes.check()
        codes.pass_time()


@pytest.mark.slow
def test_lost_memo_is_made_anew_from_the_history(project, codes):
    code, other = codes.add(make_codes(2))
    pass_days(codes, code, INTRODUCED, RETIRED)
    project.sql("DELETE FROM marking_memo")
    pass_days(codes, code, RETIRED, INTRODUCED)
    assert codes.list_history(code) == ["INTRODUCED", "RETIRED", "INTRODUCED"]
    assert codes.list_history(other) == ["INTRODUCED"]


@pytest.mark.slow
@pytest.mark.parametrize("flaw", ["NaN", "BOM", "lone surrogate", "size"])
def test_reply_that_cannot_be_read_the_quick_way_gives_the_same_history(codes, supplier, monkeypatch, flaw):
    codes.configure(base_url=supplier.url, auth={"type": "token", "token": "given-token"})
    (code,) = codes.add(make_codes(1))
    if flaw == "size":
        monkeypatch.setattr(answers, "_LARGEST_CUT_BYTES", 200)
    extra = {"NaN": float("nan"), "lone surrogate": "\ud800", "size": "x" * 200}.get(flaw)
    for state, is_flawed in ((INTRODUCED, False), (INTRODUCED, True), (RETIRED, True), (INTRODUCED, False)):
        body = json.dumps([{"cisInfo": {"requestedCis": code, "ownerName": extra if is_flawed else None, **state}}])
        answer = Answer("\ufeff" + body if is_flawed and flaw == "BOM" else body)
        supplier.answer = lambda request, answer=answer: answer
        assert codes.check()["checked"] == 1
        codes.pass_time()
    assert codes.list_history(code) == ["INTRODUCED", "RETIRED", "INTRODUCED"]


def test_importers_of_the_same_codes_add_each_once(project, monkeypatch):
    monkeypatch.setattr(chunks, "CHUNK_ENTRIES", 50)
    paths = [project.folder / "up.txt", project.folder / "down.txt"]
    paths[0].write_text("\n".join(make_codes(600) + make_codes(100)))
    paths[1].write_text("\n".join(reversed(make_codes(600, start=200))))
    importers = [Importer(project.engine, CodeRules()) for _ in paths]
    with ThreadPoolExecutor() as pool:
        list(pool.map(Importer.import_file, importers, paths))
    assert importers[0].counts + importers[1].counts == {"added": 800, "duplicate": 500}
    assert project.column("SELECT count(*) FROM marking_codes") == [read_backlog(project.engine).new] == [800]


@pytest.mark.slow
def test_pruning_keeps_the_state_that_held_at_the_limit_and_one_current(project, codes, monkeypatch):
    monkeypatch.setattr(retention, "PAGES_PER_BATCH", 1)
    code, *_ = codes.add(make_codes(200))
    pass_days(codes, code, INTRODUCED, RETIRED, INTRODUCED)
    project.sql("UPDATE marking_state SET valid_from = valid_from - interval '1 year'")
    pass_days(codes, code, RETIRED)
    assert retention.prune_tables(project.engine, RetentionSettings(history_days=30))["history rows"] == 2
    pass_days(codes, code, INTRODUCED)
    history = "SELECT lifecycle_num, is_current FROM marking_code_history WHERE cis = :code ORDER BY 1"
    assert project.sql(history, code=code) == [(3, False), (4, False), (5, True)]
