-- What nested listings keep between their pages, so that a cursor stays small and a kill costs no request.

-- The parents and the lookups' entries of unfinished sweeps.
CREATE TABLE ingest.sweep_aside (
    sweep_id bigint NOT NULL REFERENCES ingest.incremental_sync_cursor (sweep_id) ON DELETE CASCADE,
    listing_digest bigint NOT NULL,
    number bigint NOT NULL,
    key_digest bigint NOT NULL,
    -- JSON, as text: jsonb would refuse a NUL.
    entry text NOT NULL,
    PRIMARY KEY (sweep_id, listing_digest, number)
);
-- The key comes first, so that no estimate can make a search by key scan a listing.
CREATE INDEX sweep_aside_by_key ON ingest.sweep_aside (key_digest, sweep_id, listing_digest, number);

-- Replies that were asked for one record at a time.
CREATE TABLE ingest.detail (
    partition_id integer NOT NULL REFERENCES ingest.partition,
    request_digest bigint NOT NULL,
    record_digest bigint NOT NULL,
    reply text NOT NULL,
    fetched_at timestamptz NOT NULL,
    -- Null keeps it for ever.
    keep_until timestamptz,
    PRIMARY KEY (partition_id, request_digest)
);
