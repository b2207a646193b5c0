-- What the pages need, so that none reads a whole catalog.

ALTER TABLE ingest.problem ADD page text;

CREATE INDEX quarantined_record_by_sweep ON ingest.quarantined_record (partition_id, sweep_id DESC, sku text_pattern_ops, digest);
CREATE INDEX product_match_by_near_miss ON ingest.product_match USING gin (near_misses) WHERE near_misses IS NOT NULL;
CREATE INDEX refusals_by_time ON ingest.marking_refusal (refused_at);

-- When products were first stored: a row for each statement, which costs a sweep far less than an index by time would.
CREATE TABLE ingest.product_intake (
    partition_id integer NOT NULL REFERENCES ingest.partition ON DELETE CASCADE,
    added_at timestamptz NOT NULL DEFAULT now(),
    -- Other tables and partitions may have drawn some of the ids between these.
    first_id bigint NOT NULL,
    last_id bigint NOT NULL
);
CREATE INDEX product_intake_by_time ON ingest.product_intake (partition_id, added_at);

INSERT INTO ingest.product_intake
SELECT partition_id, least(changed_at, first.valid_from), min(id), max(id)
FROM ingest.product_row
LEFT JOIN (SELECT id, min(valid_from) AS valid_from FROM ingest.product_version GROUP BY id) AS first USING (id)
GROUP BY 1, 2;

CREATE FUNCTION ingest.note_intake() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    INSERT INTO ingest.product_intake (partition_id, first_id, last_id) SELECT partition_id, min(id), max(id) FROM new_rows GROUP BY 1;
    RETURN NULL;
END
$$;
CREATE TRIGGER note_intake AFTER INSERT ON ingest.product_row REFERENCING NEW TABLE AS new_rows
FOR EACH STATEMENT EXECUTE FUNCTION ingest.note_intake();

-- When a partition's prices changed. A version does not name its partition, so these moments lead to its versions alone.
CREATE TABLE ingest.repricing (
    partition_id integer REFERENCES ingest.partition ON DELETE CASCADE,
    changed_at timestamptz,
    PRIMARY KEY (partition_id, changed_at)
);
INSERT INTO ingest.repricing SELECT DISTINCT partition_id, valid_to FROM ingest.price_version JOIN ingest.price_row USING (id);

-- A statement's versions are of one partition and one moment, so the first speaks for all.
CREATE FUNCTION ingest.note_repricing() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    -- EXECUTE plans anew, so a plan that was made for an empty table is never used on a full one.
    EXECUTE 'INSERT INTO ingest.repricing
             SELECT partition_id, valid_to FROM (TABLE new_rows LIMIT 1) AS first JOIN ingest.price_row USING (id)
             ON CONFLICT DO NOTHING';
    RETURN NULL;
END
$$;
CREATE TRIGGER note_repricing AFTER INSERT ON ingest.price_version REFERENCING NEW TABLE AS new_rows
FOR EACH STATEMENT EXECUTE FUNCTION ingest.note_repricing();

-- A product as it was just before a moment. No row means that it was not stored yet.
CREATE FUNCTION ingest.recall_product(r ingest.product_row, moment timestamptz)
RETURNS TABLE (is_active boolean, unit text, pack_size numeric, valid_from timestamptz) LANGUAGE sql STABLE AS $$
    SELECT r.is_active, r.unit, r.pack_size, r.changed_at WHERE r.changed_at < moment
    UNION ALL
    SELECT is_active, unit, pack_size, valid_from
    FROM (SELECT * FROM ingest.product_version WHERE id = r.id OFFSET 0) AS version
    WHERE r.changed_at >= moment AND valid_from < moment AND valid_to >= moment
$$;

-- One name for all the spellings of a unit, such as `piece` or `1000 × metre`.
CREATE FUNCTION ingest.name_unit(text) RETURNS text LANGUAGE sql IMMUTABLE STRICT PARALLEL SAFE AS $$
    SELECT concat_ws(' × ', nullif(unit ->> 1, '1'), unit ->> 0) FROM ingest.read_unit($1) AS unit
$$;
