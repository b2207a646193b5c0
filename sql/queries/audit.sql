-- The audit of pg_temp.batch, and what it holds. The placeholders are filled from the rules in audit.py, in which
-- old_values are a row as it is published and new_values are what it would become.

-- name: find_bases
-- A row that the sweep changes twice is judged against what the sweep found. A new tier or type of price has no old
-- value, but is judged against the SKU's nearest price if even that is tenfold off. What it replaces then shares its fate.
WITH base AS (
    SELECT b.id, b.sku, b.part, false AS is_added, r.first_values AS base_values
    FROM pg_temp.batch b
    CROSS JOIN LATERAL (SELECT first_values FROM ingest.list_rows_in_sweep(b.entity, :sweep_id) WHERE id = b.id OFFSET 0) AS r
    WHERE partition_id = :partition_id AND is_touched AND (first_values).is_active
    UNION ALL
    SELECT b.id, b.sku, b.part, true, nearest.row_values
    FROM pg_temp.batch b
    CROSS JOIN LATERAL (
        SELECT row_values, abs(log((row_values).amount / (new_values).amount)) AS distance
        FROM (SELECT * FROM ingest.list_rows('price') WHERE (partition_id, sku) = (b.partition_id, b.sku COLLATE "default") OFFSET 0) AS r
        WHERE is_active AND r.id < :first_row_id AND (row_values).amount > 0
          AND (row_values).currency IS NOT DISTINCT FROM (new_values).currency
        ORDER BY distance LIMIT 1
    ) AS nearest
    WHERE (partition_id, entity) = (:partition_id, 'price') AND (old_values).is_active IS NOT TRUE AND (new_values).amount > 0
      AND (new_values).is_active AND distance >= 1
),
replaced AS (
    UPDATE pg_temp.batch b SET cause = 'withdrawn' FROM base
    WHERE (b.partition_id, b.cause, b.sku, b.part) = (:partition_id, 'replaced', base.sku, base.part) AND is_added
)
UPDATE pg_temp.batch b SET base_values = base.base_values FROM base WHERE b.id = base.id;

-- name: drop_outdated
-- Of what was held, a full sweep would have sent a new row again, and a SKU that has come as a bad record is not missing.
DELETE FROM pg_temp.batch
WHERE (partition_id, entity) = (:partition_id, :entity) AND is_leftover
  AND (:is_full AND (old_values).is_active IS NOT TRUE OR cause = 'absent' AND sku = ANY(CAST(:quarantined AS text[])));

-- name: defer
-- Suspicious changes wait for the end of their sweep. What is left in the batch is newer than whatever was staged.
WITH suspicious AS (
    DELETE FROM pg_temp.batch WHERE partition_id = :partition_id AND (id < :first_row_id OR (base_values).is_active) AND ({is_suspicious}) RETURNING *
)
INSERT INTO ingest.staged_change (partition_id, is_held, entity, sku, part, min_quantity, cause, fingerprint, terms, new_values)
SELECT partition_id, false, entity, sku, part, min_quantity, cause, fingerprint, terms, new_values FROM suspicious
ON CONFLICT (partition_id, sku, entity, part, min_quantity, is_held)
DO UPDATE SET (cause, fingerprint, terms, new_values) = (excluded.cause, excluded.fingerprint, excluded.terms, excluded.new_values);

-- name: supersede
-- A newer value for a row replaces the one that was staged for it.
DELETE FROM ingest.staged_change
WHERE EXISTS (SELECT FROM ingest.staged_change WHERE partition_id = :partition_id) AND ctid = ANY(ARRAY(
    SELECT staged.ctid
    FROM pg_temp.batch b
    CROSS JOIN LATERAL (
        SELECT ctid FROM ingest.staged_change s
        WHERE (s.partition_id, s.sku, s.entity, s.part) = (b.partition_id, b.sku COLLATE "default", b.entity, b.part COLLATE "default")
          AND s.min_quantity IS NOT DISTINCT FROM b.min_quantity OFFSET 0
    ) AS staged
    WHERE b.partition_id = :partition_id
));

-- name: recall_held
-- Give the batch the reason and the amount of what is already held for the same rows.
UPDATE pg_temp.batch b SET held_reason = s.reason, held_amount = (s.new_values).amount
FROM ingest.staged_change s
WHERE (s.partition_id, s.entity, s.sku, s.part) = (b.partition_id, b.entity, b.sku, b.part)
  AND s.min_quantity IS NOT DISTINCT FROM b.min_quantity AND s.partition_id = :partition_id AND s.is_held AND s.reason IS NOT NULL;

-- name: find_suspicious
-- The tiers of a price count as one.
SELECT {subject} AS subject, {reason} AS reason, count(*) AS rows, count(*) FILTER (WHERE {is_unmended}) AS unmended,
       percentile_disc(0.5) WITHIN GROUP (ORDER BY {factor}) AS factor
FROM (
    SELECT DISTINCT ON (sku, part) * FROM pg_temp.batch
    WHERE partition_id = :partition_id AND (id < :first_row_id OR (base_values).is_active) AND ({is_suspicious})
    ORDER BY sku, part, cause <> 'sent', min_quantity NULLS FIRST
) AS suspicious
GROUP BY 1, 2 ORDER BY 1, 3 DESC, 2;

-- name: count_published
-- The rows that a rule is about, as the sweep found them, up to a number that settles its verdict. Those that were
-- added since the last sweep that was not held, and for absences was whole too, would make a mass of changes look small.
SELECT count(*) FROM (
    SELECT FROM (
        SELECT partition_id, sku, part, first_values AS old_values, first_values AS base_values
        FROM ingest.list_rows_in_sweep('{entity}', :sweep_id)
        WHERE partition_id = :partition_id AND id < (
            SELECT coalesce(min(first_row_id), :first_row_id) FROM ingest.sweep
            WHERE partition_id = :partition_id AND sweep_id > coalesce((
                SELECT max(sweep_id) FROM ingest.sweep
                WHERE partition_id = :partition_id AND state = 'complete' AND (shortfall IS NULL OR NOT :is_absence)
                  AND coalesce(verdict, 'approved') = 'approved'
            ), :sweep_id - 1)
        )
    ) AS published
    WHERE {subject} = :subject AND (old_values).is_active AND ({applies})
      AND ((old_values).min_quantity IS NULL OR NOT EXISTS (
          SELECT FROM ingest.price_row tier
          WHERE (tier.partition_id, tier.sku, price_type) = (published.partition_id, published.sku, part)
            AND is_active AND id < :first_row_id AND coalesce(min_quantity, -1) < (old_values).min_quantity OFFSET 0
      ))
    LIMIT :enough
) AS counted;

-- name: flag
-- Returns examples.
WITH flagged AS (
    UPDATE pg_temp.batch SET reason = {reason}, field = {field}
    WHERE partition_id = :partition_id AND (id < :first_row_id OR (base_values).is_active) AND {subject} = :subject AND ({is_suspicious})
    RETURNING sku, part, cause, field, coalesce(base_values, old_values) AS old_values, new_values
)
SELECT sku || CASE WHEN field IS NULL THEN '' ELSE
           format(': %s → %s', coalesce(ingest.format_field(old_values, field), 'nothing'), coalesce(ingest.format_field(new_values, field), 'nothing')) END
FROM (SELECT DISTINCT ON (sku, part) * FROM flagged ORDER BY sku, part, cause <> 'sent' LIMIT :examples) AS first;

-- name: keep_absent
-- Take the absent rows that have not been missed often enough out of the batch; with null limits, all of them.
-- Returns how many were missed for the first time, and stay as they are.
WITH kept AS (
    DELETE FROM pg_temp.batch
    WHERE (partition_id, cause) = (:partition_id, 'absent') AND NOT is_leftover AND reason IS NULL
      AND (misses + 1 >= CAST(CASE WHEN (new_values).is_active THEN :misses_to_zero ELSE :misses_to_close END AS integer)) IS NOT TRUE
    RETURNING misses
)
SELECT (SELECT count(*) FROM kept WHERE misses = 0) + count(*) FROM pg_temp.batch
WHERE (partition_id, cause) = (:partition_id, 'absent') AND reason IS NOT NULL AND misses = 0;

-- name: has_fresh_suspects
-- Whether this sweep sent any suspicious change, besides those left from earlier ones.
SELECT EXISTS (SELECT FROM pg_temp.batch WHERE reason IS NOT NULL AND NOT is_leftover);

-- name: drop_leftovers
-- No hold covers these any more, but the supplier has not sent them again, so they are not published either.
DELETE FROM pg_temp.batch WHERE partition_id = :partition_id AND is_leftover AND reason IS NULL AND ({is_suspicious});

-- name: count_news
-- What is to be held that the source's hold did not have just so, and how much of it is suspicious in a new way.
-- A SKU that is missing counts once for both kinds.
SELECT count(*) AS changes, count(*) FILTER (
    WHERE reason IS DISTINCT FROM held_reason AND reason IS NOT NULL
       OR cause = 'sent' AND abs((new_values).amount - held_amount) > :price_jump_ratio * held_amount
) AS news
FROM pg_temp.batch b
WHERE partition_id = :partition_id AND ({is_held})
  AND NOT EXISTS (
      SELECT FROM ingest.staged_change s
      WHERE (s.partition_id, s.entity, s.sku, s.part, s.new_values) = (b.partition_id, b.entity, b.sku, b.part, b.new_values)
        AND s.is_held AND (s.reason IS NULL) = (b.reason IS NULL)
  )
  AND NOT EXISTS (
      SELECT FROM ingest.staged_change s JOIN ingest.partition USING (partition_id)
      WHERE (source, credential, s.sku, s.cause, s.cause) = (:source, :credential, b.sku, b.cause, 'absent') AND s.is_held
  );

-- name: unstage
-- Empty a partition's staged changes, once the batch has taken them back.
DELETE FROM ingest.staged_change WHERE partition_id = :partition_id;

-- name: hold
-- Move changes out of the batch and into the hold.
WITH held AS (
    DELETE FROM pg_temp.batch WHERE partition_id = :partition_id AND ({is_held}) RETURNING *
)
INSERT INTO ingest.staged_change
SELECT partition_id, true, entity, sku, part, min_quantity, cause, fingerprint, new_values, old_values, reason, field, terms FROM held;

-- name: save_hold
-- Any new row or value gives it a new number. It is alerted again once it has grown by a tenth, so drift makes no storm.
WITH known AS (
    SELECT coalesce(max(number), 0) AS number, coalesce(max(alert_number), 0) AS alert_number, count(*) AS holds,
           coalesce(sum(unalerted_rows) FILTER (WHERE partition_id = :partition_id), 0) + :news AS unalerted_rows
    FROM ingest.hold JOIN ingest.partition USING (partition_id) WHERE source = :source
),
numbered AS (
    SELECT CASE WHEN :changes > 0 OR holds = 0 THEN nextval('ingest.hold_number') ELSE number END AS number, alert_number, unalerted_rows,
           holds = 0 OR unalerted_rows * 10 > :suspicious AS is_alerted
    FROM known
)
INSERT INTO ingest.hold AS old (partition_id, sweep_id, number, alert_number, unalerted_rows, rows, findings)
SELECT :partition_id, :sweep_id, number, CASE WHEN is_alerted THEN number ELSE alert_number END,
       CASE WHEN is_alerted THEN 0 ELSE unalerted_rows END, :rows, CAST(:findings AS jsonb)
FROM numbered
ON CONFLICT (partition_id) DO UPDATE
SET (sweep_id, number, alert_number, unalerted_rows, rows, findings)
  = (excluded.sweep_id, excluded.number, excluded.alert_number, excluded.unalerted_rows, excluded.rows, excluded.findings);

-- name: end_hold
-- With a :verdict, a person has ended it.
WITH ended AS (
    DELETE FROM ingest.hold WHERE partition_id = :partition_id RETURNING sweep_id
)
UPDATE ingest.sweep SET verdict = :verdict
WHERE partition_id = :partition_id AND verdict = 'held' AND sweep_id >= (TABLE ended) AND CAST(:verdict AS text) IS NOT NULL;

-- name: unhold
-- Drop what is held.
DELETE FROM ingest.staged_change WHERE partition_id = :partition_id AND is_held;

-- name: get_hold
-- A partition has at most one.
SELECT to_jsonb(hold) FROM ingest.hold WHERE partition_id = :partition_id;

-- name: get_complete_stock
-- For which stock a missing row means none.
SELECT complete_stock FROM ingest.partition WHERE partition_id = :partition_id;

-- name: list_held_partitions
-- The partitions that have a hold.
SELECT source, kind, credential FROM ingest.hold JOIN ingest.partition USING (partition_id);
