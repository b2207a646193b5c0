-- Only the partition's one writer calls this, for keys that it has just failed to find. Ids rise from row to row.
-- Each column comes as an array, which PostgreSQL reads faster than rows of JSON. An empty one gives nulls.
WITH inserted AS (
    INSERT INTO ingest.{entity}_row (partition_id, sweep_id, fingerprint, {keys}, {values})
    SELECT :partition_id, :sweep_id, unnest(CAST(:fingerprints AS bigint[])), {unnested}
    RETURNING id
)
SELECT CAST(json_agg(id) AS text) FROM inserted;
