"""Any order of imports, answers, failures, lapsed leases, new days, repacks, verifications, corrections, untracks
and undos keeps the queue's promises.
"""

from dataclasses import replace
from datetime import timedelta, timezone

import pytest
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, precondition, rule, run_state_machine_as_test

from ingestion_assets.demo.registry import Row, write_upd
from ingestion_assets.marking.answers import save_answers
from ingestion_assets.marking.deliveries.verification import verify_import
from ingestion_assets.marking.queue import compact_tally, read_backlog
from ingestion_assets.marking.untrack import undo_import, untrack_import
from resources.registry.answers import State
from tests.support.codes import make_codes, write_ukd

pytestmark = pytest.mark.slow

FLOWS = st.sampled_from(["new", "repeat"])
ANSWERS = st.sampled_from(
    [State("INTRODUCED"), State("INTRODUCED"), State("RETIRED"), State("NOT_FOUND"), None, "refused"]
)


class QueueMachine(RuleBasedStateMachine):
    def __init__(self, codes):
        super().__init__()
        self.codes, self.queue, self.project = codes, codes.queue, codes.project
        self.project.sql(
            "; ".join(f"DELETE FROM marking_{table}" for table in ("batch", "code", "state", "tally", "import"))
        )
        self.history = {}
        self.answered_at = {}
        self.answered_today = set()
        self.leases = []
        self.lapsed = set()
        self.imports = {}
        self.untracked = set()
        self.documents = {}
        """By import: the number of its UPD, and the codes that it says were there before."""
        self.serial = 0

    @rule(start=st.integers(0, 12), count=st.integers(1, 6), by_inbox=st.booleans())
    def add(self, start, count, by_inbox):
        codes = make_codes(count, start)
        if by_inbox:
            self.codes.add(codes)
            (import_id,) = self.project.column("SELECT import_id FROM marking_imports WHERE kind = 'inbox'")
        else:
            (import_id,) = self.codes.load("codes.txt", "\n".join(codes)).import_ids
        self.imports.setdefault(import_id, set()).update(codes)
        self.untracked -= set(codes)
        for code in codes:
            self.history.setdefault(code, [])

    @rule(start=st.integers(0, 12), count=st.integers(1, 4))
    def deliver(self, start, count):
        codes, self.serial = make_codes(count, start), self.serial + 1
        self.load_document(write_upd([Row("A", count, codes)], str(self.serial)), codes, self.serial, [])

    @rule(number=st.integers(0, 5), taken=st.integers(0, 2), start=st.integers(0, 12), count=st.integers(0, 2))
    def correct(self, number, taken, start, count):
        if not self.documents:
            self.deliver(number, 3)
        import_id = list(self.documents)[number % len(self.documents)]
        upd, self.serial = self.documents[import_id][0], self.serial + 1
        before = sorted(self.list_delivered(max(id_ for id_, (name, _) in self.documents.items() if name == upd)))
        after = sorted({*before[taken:], *make_codes(count, start)})
        self.load_document(write_ukd([(1, len(after), before, after)], str(self.serial), str(upd)), after, upd, before)
        if taken:
            self.verify(-1, "INTRODUCED", is_down=False)

    def load_document(self, content, codes, upd, before):
        (import_id,) = self.codes.load("document.xml", content).import_ids
        self.imports[import_id], self.documents[import_id] = set(codes), (upd, set(before))
        self.untracked -= set(codes)
        for code in codes:
            self.history.setdefault(code, [])

    def list_delivered(self, import_id):
        """With the documents before it that have not been undone."""
        if import_id not in self.documents:
            return self.imports[import_id]
        codes = set()
        for other, (upd, before) in self.documents.items():
            if upd == self.documents[import_id][0] and other <= import_id:
                codes = (set() if before.isdisjoint(codes) and before else codes - before) | self.imports[other]
        return codes

    def choose_import(self, number):
        return list(self.imports.items())[number % len(self.imports)]

    def take_from_workers(self, codes):
        self.lapsed.update(lease for lease in self.leases if codes & lease.codes.keys())

    def note_answer(self, code, status, moment):
        self.answered_today.add(code)
        self.answered_at[code] = moment
        self.history[code] += [status] if self.history[code][-1:] != [status] else []

    @precondition(lambda self: self.imports)
    @rule(number=st.integers(0, 5))
    def import_again(self, number):
        import_id, codes = self.choose_import(number)
        if not codes:
            return
        (again,) = self.codes.load(f"{import_id}.txt", "\n".join(sorted(codes))).import_ids
        self.imports[again] = set(codes)
        self.untracked -= codes

    @precondition(lambda self: self.imports)
    @rule(number=st.integers(0, 5), status=st.sampled_from(["INTRODUCED", "RETIRED"]), is_down=st.booleans())
    def verify(self, number, status, is_down):
        import_id, _ = self.choose_import(number)
        codes = self.list_delivered(import_id)
        self.codes.registry.outage_status = 503 if is_down and len(codes) <= 4 else None
        self.codes.registry.describe = lambda code: {"status": status}
        verification = verify_import(self.project.engine, self.codes.marking, import_id)
        is_down = bool(self.codes.registry.outage_status)
        assert {each.cis: each.status for each in verification.verdicts if each.cis} == dict.fromkeys(
            codes, None if is_down else status
        )
        self.take_from_workers(codes - self.untracked)
        (now,) = self.project.column("SELECT now()")
        for code in () if is_down else codes - self.untracked:
            self.note_answer(code, status, now)

    @precondition(lambda self: self.imports)
    @rule(number=st.integers(0, 5))
    def untrack(self, number):
        import_id, codes = self.choose_import(number)
        untrack_import(self.project.engine, import_id)
        self.take_from_workers(codes - self.untracked)
        self.untracked |= codes

    @precondition(lambda self: self.imports)
    @rule(number=st.integers(0, 5))
    def undo(self, number):
        import_id, _ = self.choose_import(number)
        self.documents.pop(import_id, None)
        gone = self.imports.pop(import_id).difference(*self.imports.values())
        assert undo_import(self.project.engine, import_id).codes == len(gone)
        self.take_from_workers(gone)
        self.untracked -= gone
        self.answered_today -= gone
        for code in gone:
            del self.history[code]
            self.answered_at.pop(code, None)

    @rule(flow=FLOWS)
    def claim(self, flow):
        if lease := self.queue.claim(flow):
            assert not self.answered_today & lease.codes.keys(), "a daily check is doubled"
            assert not self.untracked & lease.codes.keys(), "an untracked code is checked"
            self.leases.append(lease)

    @precondition(lambda self: self.leases)
    @rule(answers=st.lists(ANSWERS, min_size=4, max_size=4), newest=st.booleans())
    def answer(self, answers, newest):
        lease = self.leases.pop(-1 if newest else 0)
        given = {code: answer for code, answer in zip(sorted(lease.codes), answers, strict=False) if answer}
        counts = save_answers(self.project.engine, self.codes.marking, lease, given, hold=False)
        assert ("late" in counts) == (lease in self.lapsed)
        for code, answer in given.items():
            if isinstance(answer, State) and lease not in self.lapsed:
                self.note_answer(code, answer.status, lease.claimed_at)

    @precondition(lambda self: self.leases)
    @rule()
    def fail(self):
        self.queue.release(self.leases.pop())

    @rule()
    def expire(self):
        self.project.sql("UPDATE marking_batch SET available_at = now()")
        self.lapsed.update(self.leases)

    @rule(flow=FLOWS)
    def repack(self, flow):
        self.queue.prepare(flow)

    @rule()
    def compact(self):
        compact_tally(self.project.engine)

    @rule(finish_first=st.booleans())
    def next_day(self, finish_first):
        if finish_first:
            self.expire()
            for flow in ("new", "repeat"):
                while self.queue.has_due(flow):
                    self.claim(flow)
                    self.answer([State("INTRODUCED")] * 4, newest=True)
            assert self.answered_today | self.untracked == self.history.keys(), "a daily check is skipped"
        self.codes.pass_time()
        self.lapsed.update(self.leases)
        self.answered_today.clear()
        self.answered_at = {code: moment - timedelta(days=1) for code, moment in self.answered_at.items()}

    @invariant()
    def history_is_whole_with_one_current_row(self):
        expected = [
            (code, number, status, number == len(statuses))
            for code, statuses in sorted(self.history.items())
            for number, status in enumerate(statuses, 1)
        ]
        assert (
            self.project.sql("SELECT cis, lifecycle_num, status, is_current FROM marking_code_history ORDER BY 1, 2")
            == expected
        )

    @invariant()
    def every_code_is_queued_once_and_no_fresher_than_its_answer(self):
        rows = self.project.sql("SELECT cis, checked_at FROM marking_codes ORDER BY cis")
        assert [code for code, _ in rows] == sorted(self.history)
        assert all(at <= self.answered_at[code] if code in self.answered_at else at is None for code, at in rows)
        wrong_size = """
            SELECT 1 FROM marking_batch b WHERE size <> (SELECT count(*) FROM marking_code WHERE batch_id = b.batch_id)
        """
        assert self.project.sql(wrong_size) == []

    @invariant()
    def imports_have_their_codes_and_only_the_chosen_are_untracked(self):
        members = self.project.sql("SELECT import_id, cis FROM marking_import_codes ORDER BY 1, 2")
        assert members == sorted((import_id, code) for import_id, codes in self.imports.items() for code in codes)
        assert set(self.project.column("SELECT cis FROM marking_codes WHERE NOT is_tracked")) == self.untracked

    @invariant()
    def backlog_agrees_with_the_codes(self):
        backlog, statuses = read_backlog(self.project.engine), self.codes.count("status")
        assert (backlog.codes, backlog.processing) == (len(self.history), self.codes.count().get("PROCESSING", 0))
        assert backlog.untracked == len(self.untracked)
        assert backlog.by_status == {status: count for status, count in statuses.items() if status}


def test_queue_keeps_its_promises(codes):
    codes.configure(batch_size=4, lease_seconds=3600)
    # The day must not really end during the test, so it is noon wherever the config says we are.
    (hour,) = codes.project.column("SELECT CAST(extract(hour FROM now() AT TIME ZONE 'UTC') AS integer)")
    codes.marking = replace(codes.marking, timezone=timezone(timedelta(hours=12 - hour)))
    run_state_machine_as_test(lambda: QueueMachine(codes), settings=settings(max_examples=25, stateful_step_count=40))
