-- What the pages show. Each statement reads about as many rows as it returns, whatever the catalogs' size.

-- name: limit_transaction
-- For this transaction alone, which a pooler allows.
SELECT set_config('statement_timeout', :timeout, true), set_config('transaction_read_only', :is_read_only, true);

-- name: list_code_errors
-- Some of the codes whose last check failed.
SELECT cis, error, retry_at FROM ingest.marking_errors LIMIT :limit OFFSET :offset;

-- name: list_code_warnings
-- Some of the codes that meet a watch rule.
SELECT cis, rule, detail, product_name, raised_at FROM ingest.marking_warnings LIMIT :limit OFFSET :offset;

-- name: list_deliveries
-- Documents, and any other import that was verified. The newest first.
SELECT import_id, name, kind, imported_at, document_number, document_date, seller_name, verdict, accepted_at,
       failures + unchecked = 0 AS has_passed
FROM ingest.marking_import
WHERE kind IN ('upd', 'ukd') OR verified_at IS NOT NULL
ORDER BY import_id DESC
LIMIT :limit OFFSET :offset;

-- name: list_held
-- A stretch of a source's held changes, by SKU. Only the SKUs of that stretch are put through the view.
WITH wanted AS (
    SELECT credential, kind, sku
    FROM ingest.partition
    CROSS JOIN LATERAL (
        SELECT sku FROM ingest.staged_change WHERE partition_id = partition.partition_id AND is_held
        ORDER BY sku USING ~<~
        LIMIT :offset + :limit
    ) AS staged
    WHERE source = :source
    ORDER BY sku COLLATE "C", credential, kind
    LIMIT :offset + :limit
)
SELECT held.*
FROM (SELECT DISTINCT * FROM wanted) AS wanted
CROSS JOIN LATERAL (
    SELECT * FROM ingest.held_changes WHERE (source, credential, kind, sku) = (:source, wanted.credential, wanted.kind, wanted.sku) OFFSET 0
) AS held
ORDER BY held.sku COLLATE "C", held.credential, held.kind, entity, price_type, min_quantity NULLS FIRST, warehouse
LIMIT :limit OFFSET :offset;

-- name: list_quarantined
-- A stretch of a source's quarantine, with those that a sweep met last first.
SELECT credential, kind, sku, reason, left(CAST(payload AS text), 2000) AS payload, first_seen_at, last_seen_at
FROM ingest.partition
CROSS JOIN LATERAL (
    SELECT * FROM ingest.quarantined_record WHERE partition_id = partition.partition_id
    ORDER BY sweep_id DESC, sku USING ~<~, digest
    LIMIT :offset + :limit
) AS record
WHERE source = :source
ORDER BY sweep_id DESC, sku COLLATE "C", digest
LIMIT :limit OFFSET :offset;

-- name: list_refusals
-- Lines that could not be imported as codes, the newest first.
SELECT file, line, text, reason, refused_at FROM ingest.marking_refusal ORDER BY refused_at DESC, file, line LIMIT :limit OFFSET :offset;

-- name: list_sweeps
-- A stretch of a source's sweeps, of one kind or of both. The newest first.
SELECT credential, (SELECT to_jsonb(sweeps) FROM ingest.sweeps WHERE sweep_id = chosen.sweep_id) AS sweep
FROM ingest.partition
CROSS JOIN LATERAL (
    SELECT sweep_id FROM ingest.sweep WHERE partition_id = partition.partition_id ORDER BY sweep_id DESC LIMIT :offset + :limit
) AS chosen
WHERE source = :source AND kind = coalesce(:kind, kind)
ORDER BY sweep_id DESC
LIMIT :limit OFFSET :offset;

-- name: list_verifications
-- Each time that an import was verified, the newest first.
SELECT verification_id, verified_at, verdict, scan_name, failures + unchecked = 0 AS has_passed
FROM ingest.marking_verification
WHERE import_id = :import_id
ORDER BY verification_id DESC
LIMIT :limit OFFSET :offset;
