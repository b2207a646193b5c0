-- Queue the codes that are not yet known, in full batches. Returns how many. Call with the import lock held.
-- They come as lines of one text. OFFSET 0 keeps it one index lookup per code, whatever the statistics say.
WITH fresh AS (
    SELECT cis, (row_number() OVER () - 1) / :batch_size AS place
    FROM string_to_table(:codes, E'\n') AS given (cis)
    WHERE NOT EXISTS (SELECT FROM ingest.marking_code known WHERE known.cis = given.cis OFFSET 0)
),
batches AS MATERIALIZED (
    SELECT place, count(*) AS size, nextval(pg_get_serial_sequence('ingest.marking_batch', 'batch_id')) AS batch_id
    FROM fresh
    GROUP BY place
),
queued AS (
    INSERT INTO ingest.marking_batch (batch_id, queue, size) SELECT batch_id, 'new', size FROM batches
),
added AS (
    INSERT INTO ingest.marking_code (batch_id, cis) SELECT batch_id, cis FROM fresh JOIN batches USING (place)
)
SELECT count(*) FROM fresh;
