-- The queue of marking codes, their states and their goods.

-- name: add_batches
-- Empty batches for new codes, which `copy_codes` fills.
INSERT INTO ingest.marking_batch (batch_id, queue, size)
SELECT batch_id, 'new', size FROM unnest(CAST(:batch_ids AS bigint[]), CAST(:sizes AS integer[])) AS given (batch_id, size);

-- name: add_goods
-- In one order for all workers, so that two with the same products cannot deadlock.
INSERT INTO ingest.marking_goods (goods_id, gtin, product_name, product_group, package_type)
SELECT * FROM json_to_recordset(CAST(:goods AS json))
    AS given (goods_id bigint, gtin text, product_name text, product_group text, package_type text)
ORDER BY goods_id
ON CONFLICT DO NOTHING;

-- name: add_refusals
-- In one order for all importers, so that two with the same lines cannot deadlock.
INSERT INTO ingest.marking_refusal AS stored (digest, file, line, text, reason, invoice_line, import_ids)
SELECT DISTINCT ON (digest) digest, file, line, text, reason, invoice_line, array_remove(ARRAY[import_id], NULL)
FROM json_to_recordset(CAST(:refusals AS json))
    AS given (digest bigint, file text, line bigint, text text, reason text, invoice_line integer, import_id bigint)
ORDER BY digest
ON CONFLICT (digest) DO UPDATE SET import_ids = stored.import_ids || excluded.import_ids, invoice_line = excluded.invoice_line
WHERE NOT stored.import_ids @> excluded.import_ids;

-- name: add_states
-- Each state is given once, with its codes, and follows each one's last. Call with the batch's lease locked.
WITH given AS (
    SELECT * FROM json_to_recordset(CAST(:states AS json)) AS given (
        code_ids bigint[], old_status text, status text, status_ex text, owner_inn text, parent text,
        withdraw_reason text, mark_withdraw boolean, blocked_by text, owner_name text, goods_id bigint
    )
),
tallied AS (
    INSERT INTO ingest.marking_tally (status, codes)
    SELECT move.status, sum(sign * cardinality(code_ids))
    FROM given CROSS JOIN LATERAL (VALUES (status, 1), (old_status, -1)) AS move (status, sign)
    WHERE move.status IS NOT NULL
    GROUP BY move.status
    HAVING sum(sign * cardinality(code_ids)) <> 0
)
INSERT INTO ingest.marking_state (
    code_id, lifecycle_num, status, status_ex, owner_inn, parent, withdraw_reason, mark_withdraw, blocked_by,
    owner_name, goods_id
)
SELECT code_id,
       CASE WHEN old_status IS NULL THEN 1
            ELSE (SELECT max(lifecycle_num) + 1 FROM ingest.marking_state WHERE code_id = member.code_id) END,
       status, status_ex, owner_inn, parent, withdraw_reason, mark_withdraw, blocked_by,
       owner_name, goods_id
FROM (SELECT *, unnest(code_ids) AS code_id FROM given) AS member
ORDER BY code_id;

-- name: add_to_inbox
-- Codes for the next import to take.
INSERT INTO ingest.marking_inbox (code) SELECT unnest(CAST(:codes AS text[]));

-- name: announce_run
-- Names this connection after its run, so that a sensor can tell a live run from one that a crash left STARTED.
SELECT set_config('application_name', :run_id, false), set_config('idle_session_timeout', '0', false);

-- name: claim
-- Lease the longest-overdue batch after the given one. Commit before calling the registry.
-- A dead worker's batch simply becomes available again. The queue is written out so that its partial index is used.
UPDATE ingest.marking_batch
SET lease_id = gen_random_uuid(), available_at = now() + make_interval(secs => :lease_seconds)
WHERE batch_id = (
    SELECT batch_id FROM ingest.marking_batch
    WHERE queue = '{queue}' AND (due_at, batch_id) > (:due_at, :batch_id) AND due_at <= now() AND available_at <= now()
    ORDER BY due_at, batch_id
    LIMIT 1
    FOR UPDATE SKIP LOCKED
)
RETURNING batch_id, lease_id, now() AS claimed_at, due_at, attempts, vanished;

-- name: compact_tally
-- Replace the tally's rows with their sums, once they are many more than those.
-- The lock waits for the writers, so that no row commits behind the new start. If one is slow, a later call does it.
DO $$
DECLARE
    old_start bigint := (SELECT coalesce(max(id), 0) FROM ingest.marking_tally WHERE is_start);
    new_start bigint;
BEGIN
    IF (SELECT max(id) FROM ingest.marking_tally) - old_start > (SELECT 50 + 2 * count(*) FROM ingest.sum_marking_tally()) THEN
        SET LOCAL lock_timeout = '200ms';
        LOCK TABLE ingest.marking_tally IN SHARE ROW EXCLUSIVE MODE;
        INSERT INTO ingest.marking_tally (codes, is_start) VALUES (0, true) RETURNING id INTO new_start;
        WITH old AS (
            DELETE FROM ingest.marking_tally WHERE id >= old_start AND id < new_start RETURNING *
        )
        INSERT INTO ingest.marking_tally (codes, due_at, claimable_at, is_leased, has_error, queue, vanished, status)
        SELECT sum(codes), due_at, claimable_at, is_leased, has_error, queue, vanished, status
        FROM old
        GROUP BY due_at, claimable_at, is_leased, has_error, queue, vanished, status
        HAVING sum(codes) <> 0;
    END IF;
EXCEPTION WHEN lock_not_available THEN
    NULL;
END
$$;

-- name: copy_codes
-- The quickest way in, for codes that are known to be new.
COPY ingest.marking_code (code_id, batch_id, cis) FROM STDIN;

-- name: count_held_up
-- The codes that are due and that no run has, but that may be claimed only within the next :seconds.
SELECT coalesce(sum(codes), 0)::bigint
FROM ingest.sum_marking_tally()
WHERE queue IN ('new', 'repeat') AND due_at <= now() AND NOT is_leased AND NOT has_error
  AND claimable_at > now() AND claimable_at <= now() + make_interval(secs => :seconds);

-- name: delete_batches
-- Delete locked batches, with their codes and all that is known of them.
WITH batches AS (
    DELETE FROM ingest.marking_batch WHERE batch_id = ANY(:batch_ids)
),
codes AS (
    DELETE FROM ingest.marking_code WHERE batch_id = ANY(:batch_ids) RETURNING code_id
),
facts AS (
    DELETE FROM ingest.marking_fact WHERE code_id = ANY(ARRAY(TABLE codes))
),
warnings AS (
    DELETE FROM ingest.marking_warning WHERE code_id = ANY(ARRAY(TABLE codes))
),
resumptions AS (
    DELETE FROM ingest.marking_resumption WHERE code_id = ANY(ARRAY(TABLE codes))
),
states AS (
    DELETE FROM ingest.marking_state WHERE code_id = ANY(ARRAY(TABLE codes)) RETURNING code_id, lifecycle_num, status
),
tallied AS (
    INSERT INTO ingest.marking_tally (status, codes)
    SELECT status, -count(*)
    FROM (SELECT DISTINCT ON (code_id) status FROM states ORDER BY code_id, lifecycle_num DESC) AS last
    GROUP BY status
)
SELECT (SELECT count(*) FROM codes) AS codes, (SELECT count(*) FROM states) AS states;

-- name: describe_backlog
-- From the tally alone: neither the codes nor the batches are read.
SELECT coalesce(sum(codes) FILTER (WHERE queue IS NOT NULL), 0)::bigint AS codes,
       coalesce(sum(codes) FILTER (WHERE queue = 'new' AND NOT has_error), 0)::bigint AS new,
       coalesce(sum(codes) FILTER (WHERE queue = 'repeat' AND due_at <= now() AND NOT has_error), 0)::bigint AS due,
       coalesce(sum(codes) FILTER (WHERE is_leased AND claimable_at > now()), 0)::bigint AS processing,
       coalesce(sum(codes) FILTER (WHERE has_error AND vanished IS NULL), 0)::bigint AS errors,
       coalesce(sum(codes) FILTER (WHERE has_error AND vanished IS NULL AND queue = 'new'), 0)::bigint AS new_errors,
       coalesce(sum(codes) FILTER (WHERE vanished = 'held'), 0)::bigint AS held,
       coalesce(sum(codes) FILTER (WHERE queue = 'untracked'), 0)::bigint AS untracked,
       min(due_at) FILTER (WHERE queue IN ('new', 'repeat') AND due_at <= now() AND NOT has_error) AS oldest_due_at,
       (SELECT count(*) FROM ingest.marking_inbox) AS inbox,
       (SELECT arrived_at FROM ingest.marking_inbox ORDER BY id LIMIT 1) AS oldest_arrived_at,
       coalesce(json_object_agg(status, codes ORDER BY codes DESC) FILTER (WHERE queue IS NULL), json_build_object()) AS by_status
FROM ingest.sum_marking_tally();

-- name: extend_leases
-- Only a lease that still holds, and that no save has locked.
UPDATE ingest.marking_batch SET available_at = now() + make_interval(secs => :seconds)
WHERE batch_id = ANY(ARRAY(
    SELECT batch_id FROM ingest.marking_batch
    WHERE batch_id = ANY(:batch_ids) AND lease_id = ANY(:lease_ids) AND available_at > now()
    FOR UPDATE SKIP LOCKED
));

-- name: find_box
-- It reads every box, so it is for a code whose own item names none.
SELECT cis FROM ingest.marking_code
WHERE code_id = (SELECT code_id FROM ingest.marking_fact WHERE :cis = ANY(contents) LIMIT 1);

-- name: find_front
-- When the longest-overdue batch that can be claimed fell due. Null if there is none.
SELECT min(due_at) FROM ingest.sum_marking_tally() WHERE queue = :queue AND claimable_at <= now();

-- name: finish_batch
-- The codes left in the batch have all been answered. If none is left, the batch goes.
WITH emptied AS (
    DELETE FROM ingest.marking_batch WHERE batch_id = :batch_id AND :size = 0
)
UPDATE ingest.marking_batch
SET queue = 'repeat', size = :size, checked_at = :checked_at, due_at = :due_at, available_at = now(),
    lease_id = NULL, attempts = 0, error = NULL, vanished = NULL
WHERE batch_id = :batch_id AND :size > 0;

-- name: get_code
-- What `ingest codes show` says of a code.
SELECT record_status, checked_at, error, is_tracked, gtin, product_name, product_group, package_type, expires_at, parent
FROM ingest.marking_codes
WHERE cis = :cis;

-- name: get_retry_time
-- When an operator last asked for a retry, which ends a backoff.
SELECT CAST(extract(epoch FROM codes_retried_at) AS float8) FROM ingest.monitor;

-- name: get_sample_error
-- The error of the largest failed batch, to stand for them all.
SELECT error FROM ingest.marking_batch WHERE error IS NOT NULL AND vanished IS NULL ORDER BY size DESC, batch_id LIMIT 1;

-- name: get_speed
-- Codes a second, of the runs that have reported lately.
SELECT coalesce(sum(codes_per_second), 0) FROM ingest.marking_speed WHERE noted_at > now() - interval '20 seconds';

-- name: has_due
-- Whether a flow has a batch to claim. Codes whose status is no longer final are due for Repeat.
SELECT EXISTS (
    SELECT FROM ingest.sum_marking_tally()
    WHERE queue = :queue AND claimable_at <= now()
       OR queue = 'final' AND :queue = 'repeat' AND status <> ALL(CAST(:final_statuses AS text[]))
);

-- name: has_inbox
-- Whether any code waits in the inbox.
SELECT EXISTS (SELECT FROM ingest.marking_inbox);

-- name: is_announced
-- Whether a run has a connection open, and so is alive.
SELECT EXISTS (SELECT FROM pg_stat_activity WHERE application_name = :run_id);

-- name: isolate
-- Give the codes batches of their own, like those that they leave. Call with those locked.
-- A lease on one ends, so its worker's answer is dropped, and the codes that stay are asked about again.
WITH chosen AS MATERIALIZED (
    SELECT batch.*, part.code_ids, cardinality(part.code_ids) = batch.size AS is_whole,
           CASE WHEN cardinality(part.code_ids) = batch.size THEN batch_id
                ELSE nextval(pg_get_serial_sequence('ingest.marking_batch', 'batch_id')) END AS target_id,
           CASE WHEN lease_id IS NULL THEN available_at ELSE now() END AS free_at
    FROM (
        SELECT batch_id, array_agg(code_id) AS code_ids FROM ingest.marking_code
        WHERE code_id = ANY(CAST(:code_ids AS bigint[]))
        GROUP BY batch_id
    ) AS part
    JOIN ingest.marking_batch batch USING (batch_id)
    WHERE batch_id = ANY(:batch_ids)
),
shrunk AS (
    UPDATE ingest.marking_batch batch
    SET size = batch.size - CASE WHEN is_whole THEN 0 ELSE cardinality(code_ids) END, lease_id = NULL, available_at = free_at
    FROM chosen
    WHERE batch.batch_id = chosen.batch_id
),
forgotten AS (
    DELETE FROM ingest.marking_memo WHERE batch_id IN (SELECT batch_id FROM chosen WHERE NOT is_whole)
),
split AS (
    INSERT INTO ingest.marking_batch (batch_id, queue, final_status, size, checked_at, due_at, available_at, attempts, error, vanished)
    SELECT target_id, queue, final_status, cardinality(code_ids), checked_at, due_at, free_at, attempts, error, vanished
    FROM chosen
    WHERE NOT is_whole
),
moved AS (
    UPDATE ingest.marking_code code SET batch_id = target_id
    FROM chosen CROSS JOIN unnest(code_ids) AS member (code_id)
    WHERE code.code_id = member.code_id AND NOT is_whole
)
SELECT target_id FROM chosen ORDER BY target_id;

-- name: lease_now
-- Lease locked batches, due or not. The answer decides anew whether a code's status is final.
UPDATE ingest.marking_batch
SET lease_id = gen_random_uuid(), available_at = now() + make_interval(secs => :lease_seconds),
    queue = CASE WHEN queue = 'final' THEN 'repeat' ELSE queue END, final_status = NULL
WHERE batch_id = ANY(:batch_ids)
RETURNING batch_id, lease_id, now() AS claimed_at, due_at, attempts, vanished;

-- name: list_batch
-- As one row, which is much quicker to receive than a thousand.
SELECT string_agg(cis, E'\n') AS codes, array_agg(code_id) AS code_ids,
       (SELECT states FROM ingest.marking_memo WHERE batch_id = :batch_id) AS memo,
       (SELECT queue = 'new' FROM ingest.marking_batch WHERE batch_id = :batch_id) AS is_new
FROM (SELECT cis, code_id FROM ingest.marking_code WHERE batch_id = :batch_id ORDER BY code_id) AS code;

-- name: list_batches_of
-- The batches, in these queues, that hold these codes.
SELECT batch_id FROM ingest.marking_batch
WHERE batch_id = ANY(ARRAY(SELECT DISTINCT batch_id FROM ingest.marking_code WHERE code_id = ANY(CAST(:code_ids AS bigint[]))))
  AND queue = ANY(:queues);

-- name: list_checked_batches
-- The batches that have been checked since a moment, or ever.
SELECT batch_id FROM ingest.marking_batch
WHERE queue IN ('repeat', 'final') AND checked_at >= coalesce(CAST(:since AS timestamptz), '-infinity')
ORDER BY batch_id;

-- name: list_contents
-- The codes in a box, with their statuses.
SELECT held.cis, (SELECT status FROM ingest.marking_codes WHERE cis = held.cis) AS status
FROM ingest.marking_contents held
WHERE parent = :cis
ORDER BY cis;

-- name: list_history
-- A code's states, oldest first.
SELECT lifecycle_num, valid_from, status, status_ex, owner_inn, parent, withdraw_reason, blocked_by
FROM ingest.marking_code_history
WHERE cis = :cis
ORDER BY lifecycle_num;

-- name: list_last_states
-- For a batch that has no memo. The columns are those of State.compared.
SELECT code_id, last.*
FROM ingest.marking_code code
CROSS JOIN LATERAL (
    SELECT status, status_ex, owner_inn, parent, withdraw_reason, coalesce(mark_withdraw, false), blocked_by
    FROM ingest.marking_state
    WHERE code_id = code.code_id
    ORDER BY lifecycle_num DESC
    LIMIT 1
) AS last
WHERE batch_id = :batch_id;

-- name: list_latest_changes
-- For a run's report.
SELECT cis, product_name, from_status, to_status, status_ex, old_owner_inn, new_owner_inn
FROM ingest.marking_changes
WHERE changed_at >= now() - make_interval(secs => :seconds)
ORDER BY changed_at DESC
LIMIT 20;

-- name: list_long_gone
-- The codes of these batches that have been out of circulation or another's in every state since the limit.
-- With no INN of our own, nobody is another.
SELECT code_id
FROM ingest.marking_code code
CROSS JOIN LATERAL (SELECT now() - :days * interval '1 day' AS moment) AS lapse
CROSS JOIN LATERAL (
    SELECT lifecycle_num FROM ingest.marking_state
    WHERE code_id = code.code_id AND valid_from <= moment
    ORDER BY lifecycle_num DESC
    LIMIT 1
) AS at_limit
WHERE batch_id = ANY(:batch_ids)
  AND NOT EXISTS (SELECT FROM ingest.marking_resumption WHERE code_id = code.code_id AND resumed_at > moment OFFSET 0)
  AND NOT EXISTS (
      SELECT FROM ingest.marking_state
      WHERE code_id = code.code_id AND lifecycle_num >= at_limit.lifecycle_num AND status <> ALL(:statuses)
        AND (owner_inn IS NULL OR owner_inn = ANY(CAST(:own_inns AS text[])) OR cardinality(CAST(:own_inns AS text[])) = 0)
      OFFSET 0
  );

-- name: lock_batches
-- In order of id, so that two transactions cannot deadlock.
SELECT batch_id FROM ingest.marking_batch WHERE batch_id = ANY(:batch_ids) ORDER BY batch_id FOR UPDATE;

-- name: lock_lease
-- The first step of a save. No row means that the lease has lapsed, and the answer must be dropped.
SELECT true FROM ingest.marking_batch WHERE batch_id = :batch_id AND lease_id = :lease_id AND available_at > now() FOR UPDATE;

-- name: lock_moves
-- Those who wait for batches in order to move codes take turns, so that they cannot deadlock.
SELECT pg_advisory_xact_lock(hashtextextended('ingest: moving codes', 0));

-- name: lock_thin_batches
-- Thin batches that are due, unleased and not in retry, in groups that can share a batch and would fill fewer.
WITH thin AS (
    SELECT batch_id, queue, final_status, size, checked_at FROM ingest.marking_batch
    WHERE size < 0.9 * :batch_size AND due_at <= now() AND available_at <= now() AND attempts = 0
      AND (queue = 'new') = :is_new
    ORDER BY queue DESC, final_status, checked_at
    LIMIT 1000
    FOR UPDATE SKIP LOCKED
)
SELECT array_agg(batch_id)
FROM thin
GROUP BY queue, final_status, checked_at IS NULL
HAVING ceil(sum(size) / CAST(:batch_size AS numeric)) < count(*);

-- name: look_up_codes
-- The id of each code in turn, or null, and the ids of the untracked ones. The codes are the lines of one text.
-- OFFSET 0 keeps it one index lookup per code, whatever the statistics say.
WITH found AS (
    SELECT position, known.code_id, known.batch_id
    FROM string_to_table(:codes, E'\n') WITH ORDINALITY AS given (cis, position)
    LEFT JOIN LATERAL (SELECT code_id, batch_id FROM ingest.marking_code WHERE cis = given.cis OFFSET 0) AS known ON true
)
SELECT CAST(array_to_json(ARRAY(SELECT code_id FROM found ORDER BY position)) AS text) AS code_ids,
       ARRAY(
           SELECT code_id FROM found
           WHERE batch_id IN (
               SELECT batch_id FROM ingest.marking_batch
               WHERE batch_id = ANY(ARRAY(SELECT DISTINCT batch_id FROM found)) AND queue = 'untracked'
           )
       ) AS untracked;

-- name: make_available
-- Make the unleased batches that meet the condition due now. Returns how many codes they hold.
WITH hurried AS (
    UPDATE ingest.marking_batch
    SET due_at = least(due_at, now()), available_at = now(), lease_id = NULL,
        vanished = CASE WHEN :approve THEN 'approved' ELSE vanished END
    WHERE batch_id = ANY(ARRAY(
        SELECT batch_id FROM ingest.marking_batch
        WHERE {condition} AND (lease_id IS NULL OR available_at <= now())
        FOR UPDATE SKIP LOCKED
    ))
    RETURNING size
)
SELECT coalesce(sum(size), 0) FROM hurried;

-- name: note_retry
-- A person wants the registry asked now: the sensors' backoff ends, and a rejected secret gets one more try.
WITH unsealed AS (
    UPDATE ingest.failure SET seal = NULL WHERE subject = :subject
)
UPDATE ingest.monitor SET codes_retried_at = now();

-- name: note_speed
-- A run's speed, for the estimate of the time left. Other runs' figures lapse after an hour.
WITH forgotten AS (
    DELETE FROM ingest.marking_speed WHERE run_id <> :run_id AND noted_at < now() - interval '1 hour'
)
INSERT INTO ingest.marking_speed (run_id, codes_per_second) VALUES (:run_id, :codes_per_second)
ON CONFLICT (run_id) DO UPDATE SET codes_per_second = excluded.codes_per_second, noted_at = now();

-- name: release
-- Give a batch back unchecked. It uses up no attempt.
UPDATE ingest.marking_batch SET lease_id = NULL, available_at = now() + make_interval(secs => :seconds)
WHERE batch_id = :batch_id AND lease_id = :lease_id;

-- name: reopen_final
-- Codes whose status has left final_statuses are rechecked again.
UPDATE ingest.marking_batch SET queue = 'repeat', final_status = NULL
WHERE queue = 'final' AND final_status <> ALL(CAST(:final_statuses AS text[]));

-- name: repack
-- Refill the locked batches' codes into full ones. Each keeps its oldest times, so that no code's
-- checked_at is later than its last answer, and no check is skipped.
WITH old AS (
    DELETE FROM ingest.marking_batch WHERE batch_id = ANY(:batch_ids) RETURNING *
),
placed AS (
    SELECT code_id, queue, final_status, checked_at, due_at,
           (row_number() OVER (ORDER BY checked_at, code_id) - 1) / :batch_size AS place
    FROM old CROSS JOIN LATERAL (SELECT code_id FROM ingest.marking_code WHERE batch_id = old.batch_id OFFSET 0) AS member
),
batches AS MATERIALIZED (
    SELECT place, queue, final_status, count(*) AS size, min(checked_at) AS checked_at, min(due_at) AS due_at,
           nextval(pg_get_serial_sequence('ingest.marking_batch', 'batch_id')) AS batch_id
    FROM placed
    GROUP BY place, queue, final_status
),
queued AS (
    INSERT INTO ingest.marking_batch (batch_id, queue, final_status, size, checked_at, due_at)
    SELECT batch_id, queue, final_status, size, checked_at, due_at FROM batches
)
UPDATE ingest.marking_code c SET batch_id = batches.batch_id
FROM placed JOIN batches USING (place)
WHERE c.code_id = placed.code_id;

-- name: reserve_ids
-- For each new batch, its id and the first of 1000 ids for its codes.
SELECT nextval(pg_get_serial_sequence('ingest.marking_batch', 'batch_id')) AS batch_id,
       nextval(pg_get_serial_sequence('ingest.marking_code', 'code_id')) AS first_code_id
FROM generate_series(1, :count);

-- name: resume
-- Call with the batches locked. A code that was checked today is not due before tomorrow, and none is late.
WITH resumed AS (
    UPDATE ingest.marking_batch
    SET queue = CASE WHEN checked_at IS NULL THEN 'new' ELSE 'repeat' END, due_at = greatest(due_at, now()), available_at = now()
    WHERE batch_id = ANY(:batch_ids)
    RETURNING size
),
noted AS (
    INSERT INTO ingest.marking_resumption (code_id)
    SELECT code_id FROM ingest.marking_code WHERE batch_id = ANY(:batch_ids)
    ON CONFLICT (code_id) DO UPDATE SET resumed_at = now()
)
SELECT coalesce(sum(size), 0) FROM resumed;

-- name: sample_known_codes
-- A few codes that the registry has found lately, apart from :others, and whether each is held since.
SELECT cis, is_held
FROM (
    SELECT batch_id, vanished IS NOT DISTINCT FROM 'held' AS is_held FROM ingest.marking_batch
    WHERE queue = 'repeat' AND vanished IS DISTINCT FROM 'approved'
    ORDER BY is_held DESC, checked_at DESC
    LIMIT 10
) AS batch
CROSS JOIN LATERAL (
    SELECT cis FROM ingest.marking_code code
    WHERE batch_id = batch.batch_id AND cis <> ALL(:others)
      AND (SELECT status FROM ingest.marking_state WHERE code_id = code.code_id ORDER BY lifecycle_num DESC LIMIT 1) <> 'NOT_FOUND'
    LIMIT 5
) AS known;

-- name: save_facts
-- Only those that the stored row, or else the code's last state, does not already give. Call after add_states.
INSERT INTO ingest.marking_fact (code_id, goods_id, expires_at, contents)
SELECT given.*
FROM json_to_recordset(CAST(:facts AS json)) AS given (code_id bigint, goods_id bigint, expires_at timestamptz, contents text[])
LEFT JOIN LATERAL (SELECT * FROM ingest.marking_fact WHERE code_id = given.code_id OFFSET 0) AS stored ON true
WHERE (given.goods_id, given.expires_at, given.contents) IS DISTINCT FROM (
    CASE WHEN stored.code_id IS NOT NULL THEN stored.goods_id
         ELSE (SELECT goods_id FROM ingest.marking_state WHERE code_id = given.code_id ORDER BY lifecycle_num DESC LIMIT 1) END,
    stored.expires_at, stored.contents
)
ON CONFLICT (code_id) DO UPDATE SET goods_id = excluded.goods_id, expires_at = excluded.expires_at, contents = excluded.contents;

-- name: save_memo
-- Replace a batch's memo.
INSERT INTO ingest.marking_memo (batch_id, states) VALUES (:batch_id, :states)
ON CONFLICT (batch_id) DO UPDATE SET states = excluded.states;

-- name: split_off
-- Move some codes of a leased batch to a batch of their own. Those that were not answered keep their times.
WITH split AS (
    INSERT INTO ingest.marking_batch (queue, final_status, size, checked_at, due_at, available_at, attempts, error, vanished)
    SELECT CASE WHEN CAST(:final_status AS text) IS NULL THEN queue ELSE 'final' END, :final_status,
           cardinality(CAST(:code_ids AS bigint[])), coalesce(:checked_at, checked_at), coalesce(:due_at, due_at),
           now() + make_interval(secs => :backoff_seconds), :attempts, :error, :vanished
    FROM ingest.marking_batch
    WHERE batch_id = :batch_id
    RETURNING batch_id
)
UPDATE ingest.marking_code SET batch_id = (SELECT batch_id FROM split) WHERE code_id = ANY(CAST(:code_ids AS bigint[]));

-- name: take_inbox
-- Call in the transaction that imports them, so that a kill loses none.
DELETE FROM ingest.marking_inbox
WHERE id = ANY(ARRAY(SELECT id FROM ingest.marking_inbox ORDER BY id LIMIT :limit FOR UPDATE SKIP LOCKED))
RETURNING id, coalesce(left(code, 1000), '') AS code, coalesce(btrim(reference), '') AS reference;

-- name: untrack
-- Call with the batches locked. Times that have passed are forgotten, so that the tally keeps few rows for them.
WITH untracked AS (
    UPDATE ingest.marking_batch
    SET queue = 'untracked', final_status = NULL, attempts = 0, error = NULL, vanished = NULL,
        due_at = CASE WHEN due_at > now() THEN due_at ELSE 'epoch' END, available_at = 'epoch'
    WHERE batch_id = ANY(:batch_ids)
    RETURNING size
),
unwarned AS (
    DELETE FROM ingest.marking_warning
    WHERE code_id = ANY(ARRAY(SELECT code_id FROM ingest.marking_code WHERE batch_id = ANY(:batch_ids)))
)
SELECT coalesce(sum(size), 0) FROM untracked;
