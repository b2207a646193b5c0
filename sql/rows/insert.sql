-- Only the partition's one writer calls this, for keys that it has just failed to find. Ids rise from row to row.
WITH inserted AS (
    INSERT INTO ingest.{entity}_row (partition_id, sweep_id, fingerprint, {keys}, {values})
    SELECT :partition_id, :sweep_id, sent_fingerprint, {keys}, {values}
    FROM ROWS FROM (
        unnest(CAST(:fingerprints AS bigint[])),
        json_populate_recordset(NULL::ingest.{entity}_row, CAST(:rows AS json))
    ) AS sent (sent_fingerprint)
    RETURNING id
)
SELECT CAST(json_agg(id) AS text) FROM inserted;
