-- A price's terms say when it holds, and why it is in doubt. They travel beside its fingerprint, not among its values,
-- so a change to them alone makes no history and no entry in the feed.
ALTER TABLE ingest.landed_rows ADD COLUMN terms jsonb[];
ALTER TABLE ingest.staged_change ADD COLUMN terms jsonb;
ALTER TABLE ingest.price_row ADD COLUMN terms jsonb;
ALTER TABLE ingest.price_version ADD COLUMN terms jsonb;

-- It stands for a row whose key the sweep had met with other values, and not for a record that could not be read.
ALTER TABLE ingest.quarantined_record ADD COLUMN is_repeat boolean NOT NULL DEFAULT false;

ALTER TABLE ingest.swept_file ADD COLUMN stated_at timestamptz;
