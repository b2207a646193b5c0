-- What lets a sweep pass over the records that have not changed.

-- Each entry says that a record with some digest makes some row, with some fingerprint. Entries are checked against
-- the rows before they are used, so the table may be emptied at any time, at the cost of one slower sweep.
CREATE TABLE ingest.known_records (
    partition_id integer NOT NULL REFERENCES ingest.partition ON DELETE CASCADE,
    number bigint GENERATED ALWAYS AS IDENTITY,
    entries bytea NOT NULL,
    PRIMARY KEY (partition_id, number)
);

-- Digests cannot be compressed, and the ids of a batch are deleted too soon for it to pay.
ALTER TABLE ingest.known_records ALTER entries SET STORAGE EXTERNAL;
ALTER TABLE ingest.sweep_batch ALTER seen_ids SET STORAGE EXTERNAL;
