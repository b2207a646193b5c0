-- Only the scope's one writer calls this, for keys that it has just failed to find.
INSERT INTO ingest.{entity}_row (scope_id, sweep_id, fingerprint, {keys}, {values})
SELECT :scope_id, :sweep_id, sent.fingerprint, {new_keys}, {new_values}
FROM ROWS FROM (
    unnest(CAST(:fingerprints AS bigint[])),
    json_array_elements(CAST(:rows AS json))
) AS sent (fingerprint, fields)
CROSS JOIN json_populate_record(NULL::ingest.{entity}_row, sent.fields) AS new
RETURNING id;
