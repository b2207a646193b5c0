-- Work that is due is kept here, not in a sensor's cursor, and stays due until a completed sweep answers it.

-- The state of a watched file just before the sweep fetched it, and when that was.
ALTER TABLE ingest.sweep ADD arrival text, ADD looked_at timestamptz;

-- When the same bytes will give other rows, as when a dated price begins.
ALTER TABLE ingest.swept_file ADD reread_at timestamptz;

-- Apart from `partition`, whose row a sweep may keep locked while it publishes.
CREATE TABLE ingest.demand (
    partition_id integer PRIMARY KEY REFERENCES ingest.partition ON DELETE CASCADE,
    -- When a run last asked for this sweep along with others.
    requested_at timestamptz,
    -- The state of its watched file, as last seen; null if there was none.
    arrival text,
    arrived_at timestamptz,
    -- The first of the arrivals that no sweep has read.
    unread_since timestamptz,
    polled_at timestamptz
);

-- Two more fields of Problem.
ALTER TABLE ingest.problem ADD outage jsonb, ADD causes text[] NOT NULL DEFAULT '{}';
