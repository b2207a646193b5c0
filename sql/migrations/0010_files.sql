-- The file that each partition of a `file` source last swept.

CREATE TABLE ingest.swept_file (
    partition_id integer PRIMARY KEY REFERENCES ingest.partition ON DELETE CASCADE,
    name text NOT NULL,
    digest text NOT NULL,
    renewed_at timestamptz NOT NULL,
    swept_at timestamptz NOT NULL,
    skipped jsonb NOT NULL
);

CREATE VIEW ingest.files AS
SELECT s.source, s.credential, s.kind, f.name, f.digest, f.renewed_at, f.swept_at,
       (SELECT coalesce(sum(value::bigint), 0)::bigint FROM jsonb_each_text(f.skipped)) AS skipped_rows,
       f.skipped
FROM ingest.swept_file f
JOIN ingest.partition s USING (partition_id);

COMMENT ON VIEW ingest.files IS 'One row per partition of a file source: the file that its last completed sweep found.';
COMMENT ON COLUMN ingest.files.source IS 'The source''s name in the config.';
COMMENT ON COLUMN ingest.files.credential IS 'The credential''s name in the config.';
COMMENT ON COLUMN ingest.files.kind IS 'catalog or commerce.';
COMMENT ON COLUMN ingest.files.name IS 'Its path or address, with no login and no query.';
COMMENT ON COLUMN ingest.files.digest IS 'The SHA-256 of its bytes.';
COMMENT ON COLUMN ingest.files.renewed_at IS
    'Its modification time or, if the server gives none, when a sweep first found this content.';
COMMENT ON COLUMN ingest.files.swept_at IS 'When that sweep ended.';
COMMENT ON COLUMN ingest.files.skipped_rows IS 'How many rows below a table''s header were no products.';
COMMENT ON COLUMN ingest.files.skipped IS 'Those rows by what they were: blank, heading or note, repeated header, total.';
