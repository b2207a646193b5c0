"""Any order of imports, answers, failures, lapsed leases, new days and repacks keeps the queue's promises."""

from dataclasses import replace
from datetime import timedelta, timezone

from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, precondition, rule, run_state_machine_as_test

from ingestion_assets.marking.backlog import read_backlog
from ingestion_assets.marking.checking.queue import compact_tally
from ingestion_assets.marking.checking.saving import save_answers
from resources.registry.answers import State
from tests.support.codes import make_codes

FLOWS = st.sampled_from(["new", "repeat"])
ANSWERS = st.sampled_from(
    [State("INTRODUCED"), State("INTRODUCED"), State("RETIRED"), State("NOT_FOUND"), None, "refused"]
)


class QueueMachine(RuleBasedStateMachine):
    def __init__(self, codes):
        super().__init__()
        self.codes, self.queue, self.project = codes, codes.queue, codes.project
        self.project.sql(
            "DELETE FROM marking_batch; DELETE FROM marking_code; DELETE FROM marking_state; DELETE FROM marking_tally"
        )
        self.history = {}
        self.answered_at = {}
        self.answered_today = set()
        self.leases = []
        self.lapsed = set()

    @rule(start=st.integers(0, 12), count=st.integers(1, 6))
    def add(self, start, count):
        for code in self.codes.add(make_codes(count, start)):
            self.history.setdefault(code, [])

    @rule(flow=FLOWS)
    def claim(self, flow):
        if lease := self.queue.claim(flow):
            assert not self.answered_today & lease.codes.keys(), "a daily check is doubled"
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
                self.answered_today.add(code)
                self.answered_at[code] = lease.claimed_at
                self.history[code] += [answer.status] if self.history[code][-1:] != [answer.status] else []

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
            assert self.answered_today == self.history.keys(), "a daily check is skipped"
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
    def backlog_agrees_with_the_codes(self):
        backlog, statuses = read_backlog(self.project.engine), self.codes.count("status")
        assert (backlog.codes, backlog.processing) == (len(self.history), self.codes.count().get("PROCESSING", 0))
        assert backlog.by_status == {status: count for status, count in statuses.items() if status}


def test_queue_keeps_its_promises(codes):
    codes.configure(batch_size=4, lease_seconds=3600)
    # The day must not really end during the test, so it is noon wherever the config says we are.
    (hour,) = codes.project.column("SELECT CAST(extract(hour FROM now() AT TIME ZONE 'UTC') AS integer)")
    codes.marking = replace(codes.marking, timezone=timezone(timedelta(hours=12 - hour)))
    run_state_machine_as_test(lambda: QueueMachine(codes), settings=settings(max_examples=25, stateful_step_count=40))
