-- The one way in which products, prices and stock change. A transaction fills pg_temp.batch with the changes that it
-- means to make, writes them, and tells the feed.

-- name: begin
-- The batch has no statistics and no index. With nested loops ruled out, no plan can be quadratic in its size. So a
-- look-up by index is spelt out: as a LATERAL behind OFFSET 0, or as `id = ANY(ARRAY(…))`.
DO $$ BEGIN
SET LOCAL enable_nestloop = off;
SET LOCAL work_mem = '64MB';
CREATE TEMPORARY TABLE batch (
    id bigint NOT NULL,
    partition_id integer NOT NULL,
    entity text NOT NULL,
    -- As in ingest.staged_change.
    cause text NOT NULL,
    sku text COLLATE "C" NOT NULL,
    part text COLLATE "C" NOT NULL,
    min_quantity numeric,
    is_new boolean NOT NULL DEFAULT false,
    -- The stored row has no fingerprint, so even equal values must be written, to confirm it.
    is_doubted boolean NOT NULL DEFAULT false,
    -- An earlier sweep sent it, and it has been held since.
    is_leftover boolean NOT NULL DEFAULT false,
    -- What the feed says of its key depends on other rows too.
    is_neighbour boolean NOT NULL DEFAULT false,
    last_wins boolean, is_a_share boolean, listing integer, place bigint,
    fingerprint bigint,
    terms jsonb,
    -- The full sweeps that had missed it before this one.
    misses integer,
    -- Null where there is no row.
    old_values ingest.change_values,
    new_values ingest.change_values,
    -- The sweep has changed the stored row before.
    is_touched boolean NOT NULL DEFAULT false,
    -- The audit's: what it is judged against if not old_values, why it is held, and what was held of it before.
    base_values ingest.change_values, reason text, field text, held_reason text, held_amount numeric
) ON COMMIT DROP;
-- The ids that load_rows has given out.
CREATE TEMPORARY TABLE loaded (partition_id integer NOT NULL, entity text NOT NULL, span int8range NOT NULL) ON COMMIT DROP;
-- The values that have lost to others with the same key, in a sweep in which no record is newer than another.
CREATE TEMPORARY TABLE overruled (
    entity text NOT NULL, sku text NOT NULL, part text NOT NULL, place bigint, row_values ingest.change_values
) ON COMMIT DROP;
END $$;

-- name: list_landed
-- What has landed up to a page, rows before the events that refer to them.
SELECT entity, event = 'sent' AS has_rows, bool_or(bool_or(last_wins)) OVER () AS has_changes FROM ingest.landed_rows
WHERE partition_id = :partition_id AND page <= :page GROUP BY 1, 2 ORDER BY has_rows DESC, entity;

-- name: load_rows
-- In a first load, insert landed rows as they are, without looking for stored ones or passing through the batch. That
-- takes under half the time. It fails if a key repeats. Returns what take_rows does.
WITH taken AS (
    DELETE FROM ingest.landed_rows WHERE (partition_id, entity) = (:partition_id, '{entity}') AND page <= :page
    RETURNING listing, place, fingerprint, {columns}
),
inserted AS (
    INSERT INTO ingest.{entity}_row (partition_id, sweep_id, fingerprint, {columns})
    SELECT :partition_id, :sweep_id, fingerprint, {columns}
    FROM (SELECT unnest(fingerprint) AS fingerprint, {unnested} FROM taken) AS sent
    ORDER BY sku COLLATE "C", {part} COLLATE "C", {min_quantity}
    RETURNING id
),
added AS (
    SELECT array_agg(id) AS ids, int8range(min(id), max(id), '[]') AS span FROM inserted
),
seen AS (
    INSERT INTO ingest.seen_rows (sweep_id, listing, ids) SELECT :sweep_id, (SELECT max(listing) FROM taken), ids FROM added
),
loaded AS (
    INSERT INTO pg_temp.loaded SELECT :partition_id, '{entity}', span FROM added
)
SELECT (SELECT sum(cardinality(place)) FROM taken), array_send(ids) FROM added;

-- name: take_rows
-- Move landed rows to the batch, one for each key. Returns how many had landed, and the batch's ids as a binary array.
WITH taken AS (
    DELETE FROM ingest.landed_rows WHERE (partition_id, entity, event) = (:partition_id, '{entity}', 'sent') AND page <= :page
    RETURNING listing, last_wins, is_a_share, place, fingerprint, {columns}
),
sent AS NOT MATERIALIZED (
    SELECT listing, last_wins, is_a_share, unnest(place) AS place, generate_series(1, cardinality(place)) AS ordinal,
           unnest(fingerprint) AS fingerprint, {unnested}
    FROM taken
),
chosen AS (
    SELECT DISTINCT ON (1, 2, 3) sku COLLATE "C" AS sku, {part} COLLATE "C" AS part, {min_quantity} AS min_quantity,
           listing, last_wins, is_a_share, place, fingerprint, {terms} AS terms, {as_change_values} AS new_values
    FROM sent
    ORDER BY 1, 2, 3, CASE WHEN is_a_share THEN listing END,
             CASE WHEN last_wins THEN -place ELSE place END, CASE WHEN last_wins THEN -ordinal ELSE ordinal END
),
added AS (
    INSERT INTO pg_temp.batch (
        id, partition_id, entity, cause, sku, part, min_quantity, is_new, is_doubted, last_wins, is_a_share, listing, place,
        fingerprint, terms, is_touched, old_values, new_values
    )
    SELECT coalesce(stored.id, nextval('ingest.row_id')), :partition_id, '{entity}', 'sent', sku, part, min_quantity,
           stored.id IS NULL, stored.fingerprint IS NULL, last_wins, is_a_share, listing, place, chosen.fingerprint, terms,
           (sweep_id = :sweep_id) IS TRUE, row_values, new_values
    FROM chosen
    LEFT JOIN LATERAL (
        SELECT id, fingerprint, sweep_id, row_values FROM ingest.list_rows('{entity}') r
        WHERE (r.partition_id, r.sku, r.part) = (:partition_id, chosen.sku COLLATE "default", chosen.part COLLATE "default")
          AND r.min_quantity IS NOT DISTINCT FROM chosen.min_quantity OFFSET 0
    ) AS stored ON true
    RETURNING id, sku, part, min_quantity, listing, fingerprint
),
overruled AS (
    INSERT INTO pg_temp.overruled
    SELECT '{entity}', sku, part, place, row_values
    FROM (
        SELECT sku COLLATE "C" AS sku, {part} COLLATE "C" AS part, {min_quantity} AS min_quantity, listing, is_a_share, place,
               fingerprint, {as_change_values} AS row_values
        FROM sent WHERE NOT last_wins AND (SELECT count(*) FROM added) < (SELECT sum(cardinality(place)) FROM taken)
    ) AS other
    JOIN added USING (sku, part)
    WHERE other.min_quantity IS NOT DISTINCT FROM added.min_quantity AND other.fingerprint <> added.fingerprint
      AND (other.listing = added.listing OR NOT is_a_share)
)
SELECT (SELECT sum(cardinality(place)) FROM taken), array_send(array_agg(id)) FROM added;

-- name: drop_repeats
-- Of these rows, which the sweep has met more than once, drop those whose earlier values stand.
WITH dropped AS (
    DELETE FROM pg_temp.batch AS later
    USING (
        SELECT * FROM (SELECT listing, unnest(ids) AS id, unnest(places) AS place FROM ingest.seen_rows WHERE sweep_id = :sweep_id) AS seen
        WHERE id = ANY(CAST(:ids AS bigint[]))
    ) AS earlier
    WHERE earlier.id = later.id AND coalesce(earlier.place, 0) < later.place
      AND (NOT later.last_wins OR later.is_a_share AND earlier.listing < later.listing)
    RETURNING later.*, earlier.listing AS earlier_listing
)
INSERT INTO pg_temp.overruled
SELECT entity, sku, part, place, new_values FROM dropped WHERE NOT last_wins AND (listing = earlier_listing OR NOT is_a_share);

-- name: take_overruled_known
-- A listing may give a row both changed and as it was stored. The second has landed only as an id. After a resume that id
-- may stand for what the sweep has itself written, so such a row is left to the next sweep.
INSERT INTO pg_temp.overruled
SELECT '{entity}', sku, part, place, first_values
FROM (SELECT listing, unnest(ids) AS id FROM ingest.seen_rows WHERE sweep_id = :sweep_id AND places IS NULL) AS sent
JOIN (
    SELECT listing, unnest(ids) AS id, unnest(places) AS place FROM ingest.seen_rows WHERE sweep_id = :sweep_id AND places IS NOT NULL
) AS known USING (listing, id)
CROSS JOIN LATERAL (SELECT * FROM ingest.list_rows_in_sweep('{entity}', :sweep_id) WHERE id = sent.id OFFSET 0) AS r
WHERE NOT is_touched OR (SELECT resumes = 0 FROM ingest.sweep WHERE sweep_id = :sweep_id);

-- name: quarantine_overruled
-- One entry for each record that contradicts the values that stand. Attributes may differ, as under two headings.
-- Returns how many entries are new to the sweep, how many it had before, and an example.
WITH taken AS (
    DELETE FROM pg_temp.overruled RETURNING *
),
compared AS (
    SELECT taken.entity, taken.sku, taken.part, place, jsonb_populate_record(taken.row_values, hidden) AS other,
           jsonb_populate_record(coalesce(sent.new_values, staged.new_values, stored.row_values), hidden) AS first
    FROM taken
    CROSS JOIN jsonb_build_object('attributes', NULL, 'warehouse_name', NULL, 'is_active', true) AS hidden
    LEFT JOIN (
        SELECT entity, sku COLLATE "default", part COLLATE "default", coalesce(min_quantity, -1) AS tier, new_values
        FROM pg_temp.batch WHERE (partition_id, cause) = (:partition_id, 'sent')
    ) AS sent ON (sent.entity, sent.sku, sent.part, tier) = (taken.entity, taken.sku, taken.part, coalesce((row_values).min_quantity, -1))
    LEFT JOIN LATERAL (
        SELECT new_values FROM ingest.staged_change s
        WHERE (s.partition_id, s.sku, s.entity, s.part, s.is_held) = (:partition_id, taken.sku, taken.entity, taken.part, false)
          AND s.min_quantity IS NOT DISTINCT FROM (taken.row_values).min_quantity OFFSET 0
    ) AS staged ON true
    LEFT JOIN LATERAL (
        SELECT row_values FROM ingest.list_rows(taken.entity) r
        WHERE (r.partition_id, r.sku, r.part) = (:partition_id, taken.sku, taken.part)
          AND r.min_quantity IS NOT DISTINCT FROM (taken.row_values).min_quantity OFFSET 0
    ) AS stored ON true
),
contradicting AS (
    SELECT DISTINCT ON (place) sku, entity, first, other, ingest.choose_field(entity, first, other) AS field,
           jsonb_strip_nulls(to_jsonb(other)) - 'is_active' || jsonb_build_object('sku', sku) AS payload
    FROM compared WHERE other IS DISTINCT FROM first ORDER BY place, entity, part, (other).min_quantity
),
added AS (
    INSERT INTO ingest.quarantined_record AS old (partition_id, sweep_id, listing, digest, sku, payload, is_replayable, is_repeat, cause, reason)
    SELECT DISTINCT ON (4) :partition_id, :sweep_id, '', hashtextextended(CAST(payload AS text), 0), sku, payload, false, true,
           format('The SKU is listed twice, with a different %s.', field),
           format('The SKU is listed twice, with a different %s: %s is kept, and not %s.', field,
                  coalesce(left(ingest.format_field(first, field), 200), 'nothing'), coalesce(left(ingest.format_field(other, field), 200), 'nothing'))
    FROM contradicting
    ON CONFLICT (partition_id, digest) DO UPDATE
    SET (sweep_id, cause, reason, last_seen_at) = (excluded.sweep_id, excluded.cause, excluded.reason, now())
    WHERE old.sweep_id <> excluded.sweep_id
    RETURNING format('[%s] %s', sku, reason) AS example
)
SELECT count(*), (SELECT count(*) FROM ingest.quarantined_record WHERE (partition_id, sweep_id) = (:partition_id, :sweep_id) AND is_repeat), min(example)
FROM added;

-- name: note_seen
-- The batch's rows count as seen by the sweep, so a run that resumes it knows them.
INSERT INTO ingest.seen_rows (sweep_id, listing, ids)
SELECT :sweep_id, listing, array_agg(id) FROM pg_temp.batch
WHERE (partition_id, entity) = (:partition_id, '{entity}') GROUP BY listing;

-- name: take_closings
-- A removal closes all its SKU's earlier rows. A whole record closes those that it lacks, unless an earlier listing gave them.
WITH taken AS (
    DELETE FROM ingest.landed_rows WHERE (partition_id, entity) = (:partition_id, '{entity}') AND event <> 'sent' AND page <= :page
    RETURNING event, listing, place, sku
),
event AS (
    SELECT event, listing, unnest(place) AS place, unnest(sku) AS sku FROM taken
),
candidate AS (
    SELECT DISTINCT ON (id) *
    FROM (
        SELECT id, sku, part, min_quantity, is_new, listing, place, old_values, new_values
        FROM pg_temp.batch WHERE (partition_id, entity) = (:partition_id, '{entity}')
        UNION ALL
        SELECT r.id, r.sku, r.part, r.min_quantity, false, NULL, 0, r.row_values, r.row_values
        FROM (SELECT DISTINCT sku FROM event) AS named
        CROSS JOIN LATERAL (
            SELECT * FROM ingest.list_rows('{entity}') WHERE (partition_id, sku) = (:partition_id, named.sku) AND is_active OFFSET 0
        ) AS r
    ) AS sent_or_stored
    ORDER BY id, place DESC
),
given AS (
    SELECT unnest(ids) AS id, listing FROM ingest.seen_rows WHERE sweep_id = :sweep_id AND listing < (SELECT max(listing) FROM taken)
),
closing AS (
    SELECT DISTINCT ON (id) candidate.*, event.event = 'removed' AS is_removed
    FROM candidate
    -- A removal has the place of the last record before it.
    JOIN event ON event.sku = candidate.sku AND (event.place > candidate.place OR event.place = candidate.place AND event.event = 'removed')
    WHERE NOT EXISTS (SELECT FROM given WHERE given.id = candidate.id AND given.listing < event.listing AND event.event = 'whole')
    ORDER BY id, is_removed DESC
),
unstaged AS (
    -- A new row that waits or is held has no stored row to close.
    DELETE FROM ingest.staged_change s
    WHERE (partition_id, entity) = (:partition_id, '{entity}') AND sku IN (SELECT sku FROM event) AND NOT EXISTS (
        SELECT FROM candidate c WHERE (c.sku, c.part) = (s.sku COLLATE "C", s.part COLLATE "C") AND c.min_quantity IS NOT DISTINCT FROM s.min_quantity
    )
),
superseded AS (
    DELETE FROM pg_temp.batch USING closing WHERE batch.id = closing.id
)
INSERT INTO pg_temp.batch (id, partition_id, entity, cause, sku, part, min_quantity, is_new, old_values, new_values)
SELECT id, :partition_id, '{entity}', CASE WHEN is_removed THEN 'removed' ELSE 'withdrawn' END, sku, part, min_quantity, is_new,
       old_values, ingest.withdraw('{entity}', new_values, CASE WHEN NOT is_removed THEN (
           SELECT complete_stock FROM ingest.partition WHERE partition_id = :partition_id
       ) END)
FROM closing;

-- name: take_staged
-- Add the waiting changes, or the held ones, to the batch, beside today's stored rows. What it has already is newer.
INSERT INTO pg_temp.batch (
    id, partition_id, entity, cause, sku, part, min_quantity, is_new, is_doubted, is_leftover, is_touched, fingerprint,
    terms, old_values, new_values
)
SELECT coalesce(stored.id, nextval('ingest.row_id')), partition_id, entity, cause, sku, part, min_quantity,
       stored.id IS NULL, stored.fingerprint IS NULL, is_held, (sweep_id = CAST(:sweep_id AS bigint)) IS TRUE, staged.fingerprint,
       terms, row_values, new_values
FROM ingest.staged_change AS staged
LEFT JOIN LATERAL (
    SELECT id, fingerprint, sweep_id, row_values FROM ingest.list_rows(staged.entity) r
    WHERE (r.partition_id, r.sku, r.part) = (staged.partition_id, staged.sku, staged.part)
      AND r.min_quantity IS NOT DISTINCT FROM staged.min_quantity OFFSET 0
) AS stored ON true
WHERE partition_id = :partition_id AND is_held = :is_held AND NOT EXISTS (
    SELECT FROM pg_temp.batch b
    WHERE (b.partition_id, b.entity, b.sku, b.part) = (staged.partition_id, staged.entity, staged.sku, staged.part)
      AND b.min_quantity IS NOT DISTINCT FROM staged.min_quantity
);

-- name: keep_stored
-- What was sent of an entity is older than its stored rows, so it can only add to them.
DELETE FROM pg_temp.batch WHERE (partition_id, entity) = (:partition_id, '{entity}') AND NOT is_new;

-- name: keep_variants
-- A variant that a file of changes wrote last is newer than the list of offers. It goes only with its product.
DELETE FROM pg_temp.batch
WHERE (partition_id, entity) = (:partition_id, 'product') AND strpos(sku, '#') > 0 AND NOT is_new
  AND (SELECT is_full FROM ingest.sweep WHERE sweep_id = (SELECT sweep_id FROM ingest.product_row WHERE id = batch.id)) IS NOT TRUE
  AND split_part(sku, '#', 1) NOT IN (SELECT sku FROM pg_temp.batch WHERE (partition_id, cause) = (:partition_id, 'removed'));

-- name: drop_other_leftovers
-- Of what earlier sweeps left held, only these entities' rows are still the supplier's last word.
DELETE FROM pg_temp.batch WHERE partition_id = :partition_id AND is_leftover AND entity <> ALL(CAST(:entities AS text[]));

-- name: withdraw
-- Add the closing of these rows to the batch, unless it has a word on them already or their SKUs are spared.
INSERT INTO pg_temp.batch (id, partition_id, entity, cause, sku, part, min_quantity, misses, old_values, new_values)
SELECT id, partition_id, '{entity}', :cause, sku, part, min_quantity, missed_sweeps, row_values, new_values
FROM ingest.list_rows('{entity}') AS r
CROSS JOIN LATERAL (
    SELECT ingest.withdraw('{entity}', row_values, (
        SELECT complete_stock FROM ingest.partition WHERE partition_id = :partition_id AND :cause <> 'removed'
    )) AS new_values OFFSET 0
) AS withdrawn
WHERE id = ANY(CAST(:ids AS bigint[])) AND is_active AND sku <> ALL(CAST(:spared_skus AS text[]))
  AND new_values IS DISTINCT FROM row_values AND NOT EXISTS (SELECT FROM pg_temp.batch WHERE batch.id = r.id);

-- name: replace_tiers
-- A tier that is no longer sent has been replaced if its type of price has a new tier, or came in a whole record.
WITH lacking AS (
    SELECT id, sku, part FROM pg_temp.batch WHERE (partition_id, entity, cause) = (:partition_id, 'price', :cause)
),
renewed AS (
    SELECT sku, part FROM pg_temp.batch
    WHERE (partition_id, entity, cause) = (:partition_id, 'price', 'sent') AND (:is_whole OR (old_values).is_active IS NOT TRUE)
    UNION
    SELECT lacking.sku, lacking.part
    FROM lacking
    CROSS JOIN LATERAL (
        SELECT id, first_values FROM ingest.list_rows_in_sweep('price', :sweep_id) r
        WHERE (r.partition_id, r.sku, r.part) = (:partition_id, lacking.sku COLLATE "default", lacking.part COLLATE "default")
          AND r.is_active AND r.id <> lacking.id OFFSET 0
    ) AS tier
    WHERE (:is_whole OR (first_values).is_active IS NOT TRUE) AND NOT EXISTS (SELECT FROM lacking AS other WHERE other.id = tier.id)
)
UPDATE pg_temp.batch SET cause = 'replaced' FROM renewed
WHERE (partition_id, entity, cause, batch.sku, batch.part) = (:partition_id, 'price', :cause, renewed.sku, renewed.part);

-- name: list_rows
-- The published rows of some SKUs.
SELECT id, sku, part, min_quantity, last_confirmed_at, changed_at
FROM unnest(CAST(:skus AS text[])) AS wanted (text)
CROSS JOIN LATERAL (SELECT * FROM ingest.list_rows('{entity}') WHERE (partition_id, sku) = (:partition_id, wanted.text) OFFSET 0) AS r;

-- name: doubt
-- These rows keep their values, but the sweep does not confirm them. With null :misses, they were not missing.
UPDATE ingest.{entity}_row
SET fingerprint = NULL, missed_sweeps = coalesce(missed_sweeps + CAST(:misses AS integer), 0),
    last_confirmed_at = coalesce(last_confirmed_at, greatest(changed_at, (
        SELECT confirmed_at FROM ingest.partition WHERE partition_id = :partition_id
    )))
WHERE id = ANY({ids}) AND (last_confirmed_at IS NULL OR missed_sweeps > 0 OR CAST(:misses AS integer) > 0);

-- name: list_entities
-- Which of products, prices and stock the batch has for a partition.
SELECT DISTINCT entity FROM pg_temp.batch WHERE partition_id = :partition_id;

-- name: write
-- Values decide what is a change, so 1.10 to 1.1 writes nothing. A sweep makes at most one version of a row: a second
-- change overwrites its first, and a change back leaves no trace. Returns what this adds to the sweep's counts.
WITH change AS MATERIALIZED (
    SELECT b.id, b.fingerprint, b.old_values, b.new_values, r.changed_at, r.is_touched, r.first_values,
           b.old_values IS DISTINCT FROM b.new_values AS differs, b.terms AS sent_terms, old.terms
    FROM pg_temp.batch AS b
    CROSS JOIN LATERAL (SELECT * FROM ingest.list_rows_in_sweep('{entity}', :sweep_id) WHERE id = b.id OFFSET 0) AS r
    LEFT JOIN LATERAL (SELECT terms FROM ingest.price_row WHERE id = b.id AND '{entity}' = 'price' OFFSET 0) AS old ON true
    WHERE (b.partition_id, b.entity) = (:partition_id, '{entity}') AND NOT is_new
      AND (b.old_values IS DISTINCT FROM b.new_values OR is_doubted OR b.terms IS DISTINCT FROM old.terms)
),
archived AS (
    INSERT INTO ingest.{entity}_version (id, valid_from, valid_to, is_active, {values}{and_terms})
    SELECT id, changed_at, now(), (old_values).is_active, {old_values}{and_terms} FROM change WHERE differs AND NOT is_touched
),
reverted AS (
    DELETE FROM ingest.{entity}_version AS version USING change
    WHERE (version.id, version.valid_to) = (change.id, change.changed_at)
      AND version.id = ANY(ARRAY(SELECT id FROM change WHERE differs AND is_touched AND new_values = first_values))
    RETURNING version.id, version.valid_from
),
updated AS (
    UPDATE ingest.{entity}_row AS stored
    SET ({values}{and_terms}) = ({new_values}{and_sent_terms}), is_active = (new_values).is_active, fingerprint = change.fingerprint, missed_sweeps = 0,
        last_confirmed_at = CASE WHEN NOT (new_values).is_active THEN stored.last_confirmed_at END,
        sweep_id = CASE WHEN NOT differs THEN stored.sweep_id WHEN valid_from IS NULL THEN CAST(:sweep_id AS bigint) END,
        changed_at = coalesce(valid_from, CASE WHEN differs AND NOT is_touched THEN now() ELSE stored.changed_at END)
    FROM change LEFT JOIN reverted USING (id)
    WHERE stored.id = change.id AND stored.id = ANY(ARRAY(SELECT id FROM change))
),
inserted AS (
    INSERT INTO ingest.{entity}_row (id, partition_id, sweep_id, fingerprint, is_active, {keys}, {values}{and_terms})
    SELECT id, partition_id, :sweep_id, fingerprint, (new_values).is_active, {batch_keys}, {new_values}{and_terms}
    FROM pg_temp.batch WHERE (partition_id, entity) = (:partition_id, '{entity}') AND is_new
    RETURNING is_active
)
SELECT (SELECT count(*) FROM inserted) AS added,
       coalesce(sum(sign) FILTER (WHERE (state).is_active AND (first_values).is_active IS NOT NULL AND state <> first_values), 0) AS changed,
       coalesce(sum(sign) FILTER (WHERE NOT (state).is_active AND (first_values).is_active IS NOT FALSE), 0)
           + (SELECT count(*) FROM inserted WHERE NOT is_active) AS retired
FROM change CROSS JOIN LATERAL (VALUES (new_values, 1), (old_values, -1)) AS both_states (state, sign)
WHERE differs;

-- name: has_changes
-- Whether this transaction has anything to tell the feed.
SELECT EXISTS (TABLE pg_temp.loaded) OR EXISTS (SELECT FROM pg_temp.batch WHERE old_values IS DISTINCT FROM new_values);

-- name: add_loaded
-- Loaded rows need the batch after all if a tier or a retired product may hide some. Call it with the feed's lock.
INSERT INTO pg_temp.batch (id, partition_id, entity, cause, sku, part, min_quantity, is_new, new_values)
SELECT r.id, r.partition_id, entity, 'sent', sku, part, min_quantity, true, row_values
FROM (
    SELECT * FROM pg_temp.loaded JOIN ingest.partition commerce USING (partition_id)
    WHERE entity <> 'product' AND (
        EXISTS (SELECT FROM ingest.price_row WHERE partition_id = commerce.partition_id AND min_quantity IS NOT NULL OFFSET 0)
        OR EXISTS (
            SELECT FROM ingest.product_row WHERE NOT is_active AND partition_id = (
                SELECT partition_id FROM ingest.partition WHERE (source, kind, credential) = (commerce.source, 'catalog', commerce.credential)
            ) OFFSET 0
        )
    ) OFFSET 0
) AS intricate
CROSS JOIN LATERAL (SELECT * FROM ingest.list_rows(entity) WHERE id >= lower(span) AND id < upper(span) OFFSET 0) AS r
WHERE r.partition_id = intricate.partition_id;

-- name: copy_first_values
-- The feed reads an added row's values from the row itself, so they are copied before its first change.
INSERT INTO ingest.change_entry
SELECT b.id + l.shift, l.changed_at, b.partition_id, b.entity, 'added', l.source, l.credential, b.sku, b.old_values
FROM pg_temp.batch b
CROSS JOIN LATERAL (
    SELECT * FROM ingest.change_load WHERE (partition_id, entity) = (b.partition_id, b.entity) AND upper(row_ids) > b.id
    ORDER BY upper(row_ids) LIMIT 1
) AS l
WHERE NOT is_new AND old_values IS DISTINCT FROM new_values AND b.id <@ l.row_ids
ON CONFLICT DO NOTHING;

-- name: add_neighbours
-- `prices` shows only the smallest tier, and a retired product hides its prices and stock. So add the rows that a change
-- may hide or show, and mark the new rows that may be hidden. Call it with the feed's lock: then the other kind's rows
-- are as the feed last told them.
WITH change AS NOT MATERIALIZED (
    SELECT partition_id, entity, sku COLLATE "default" AS sku, part COLLATE "default" AS part, is_new,
           coalesce((old_values).is_active, true) <> coalesce((new_values).is_active, true) AS flips
    FROM pg_temp.batch WHERE old_values IS DISTINCT FROM new_values
),
pair AS (
    SELECT catalog.partition_id AS catalog_id, commerce.partition_id AS commerce_id
    FROM ingest.partition commerce
    LEFT JOIN ingest.partition catalog ON (catalog.source, catalog.credential, catalog.kind) = (commerce.source, commerce.credential, 'catalog')
    WHERE commerce.kind = 'commerce' AND ARRAY[catalog.partition_id, commerce.partition_id] && CAST(:partition_ids AS integer[])
),
tiered AS (
    SELECT commerce_id FROM pair
    WHERE EXISTS (SELECT FROM ingest.price_row WHERE partition_id = commerce_id AND min_quantity IS NOT NULL OFFSET 0)
       OR EXISTS (SELECT FROM pg_temp.batch WHERE min_quantity IS NOT NULL)
),
hiding AS (
    SELECT * FROM pair WHERE EXISTS (SELECT FROM ingest.product_row WHERE partition_id = catalog_id AND NOT is_active OFFSET 0)
),
named AS (
    SELECT commerce_id, sku, NULL AS price_type FROM change JOIN pair ON partition_id = catalog_id WHERE flips
    UNION
    SELECT commerce_id, sku, NULL FROM change JOIN hiding ON partition_id = commerce_id
    WHERE is_new AND EXISTS (SELECT FROM ingest.product_row p WHERE (p.partition_id, p.sku) = (catalog_id, change.sku) AND NOT is_active OFFSET 0)
    UNION
    SELECT commerce_id, sku, part FROM change JOIN tiered ON partition_id = commerce_id WHERE entity = 'price'
),
neighbour AS (
    SELECT DISTINCT ON (id) r.*
    FROM named CROSS JOIN LATERAL (
        SELECT 'price' AS entity, * FROM ingest.list_rows('price')
        WHERE (partition_id, sku) = (commerce_id, named.sku) AND part = coalesce(price_type, part)
        UNION ALL
        SELECT 'stock', * FROM ingest.list_rows('stock') WHERE (partition_id, sku) = (commerce_id, named.sku) AND price_type IS NULL
        OFFSET 0
    ) AS r
),
marked AS (
    UPDATE pg_temp.batch SET is_neighbour = true FROM neighbour WHERE batch.id = neighbour.id RETURNING batch.id
)
INSERT INTO pg_temp.batch (id, partition_id, entity, cause, sku, part, min_quantity, is_neighbour, old_values, new_values)
SELECT id, partition_id, entity, 'sent', sku, part, min_quantity, true, row_values, row_values
FROM neighbour WHERE NOT EXISTS (SELECT FROM marked WHERE marked.id = neighbour.id);

-- name: tell_feed
-- New rows are not copied: one change_load stands for all those of an entity. Of every other key, compare what its
-- view showed before with what it shows now.
WITH change AS NOT MATERIALIZED (
    SELECT *, is_new AND (new_values).is_active AND NOT is_neighbour AS is_loaded
    FROM pg_temp.batch WHERE is_neighbour OR old_values IS DISTINCT FROM new_values
),
owner AS (
    SELECT own.partition_id, own.source, own.credential, catalog.partition_id AS catalog_id
    FROM ingest.partition own
    LEFT JOIN ingest.partition catalog
        ON (catalog.source, catalog.credential, catalog.kind, own.kind) = (own.source, own.credential, 'catalog', 'commerce')
),
load AS (
    SELECT *, :last_id + sum(upper(ids) - lower(ids)) OVER (ORDER BY entity <> 'product', entity, partition_id) AS last_id
    FROM (
        SELECT partition_id, entity,
               multirange(int8range(min(first_id), max(last_id), '[]'))
                   - coalesce(range_agg(int8range(first_id, last_id, '[]')) FILTER (WHERE NOT is_loaded), '{{}}') AS ids
        FROM (
            SELECT partition_id, entity, id, id, is_loaded FROM change WHERE is_new
            UNION ALL
            SELECT partition_id, entity, lower(span), upper(span) - 1, true FROM pg_temp.loaded
        ) AS new (partition_id, entity, first_id, last_id, is_loaded)
        GROUP BY partition_id, entity
    ) AS added
    WHERE NOT isempty(ids)
),
loaded AS (
    INSERT INTO ingest.change_load
    SELECT last_id + 1 - upper(ids), now(), partition_id, entity, source, credential, ids FROM load JOIN owner USING (partition_id)
),
key AS (
    SELECT partition_id, entity, sku, part,
           (array_agg(old_values) FILTER (WHERE (old_values).is_active OR entity = 'product'))[1] AS was,
           (array_agg(new_values) FILTER (WHERE (new_values).is_active OR entity = 'product'))[1] AS stored
    FROM (SELECT * FROM change WHERE NOT is_loaded ORDER BY partition_id, entity, sku, part, min_quantity NULLS FIRST) AS tier
    GROUP BY partition_id, entity, sku, part
),
shown AS (
    SELECT key.partition_id, key.entity, key.sku, key.part, source, credential,
           CASE WHEN NOT coalesce(product.was_retired, retired.is_retired, false) THEN was END AS was,
           CASE WHEN retired.is_retired IS NULL THEN stored END AS stored
    FROM key
    JOIN owner USING (partition_id)
    LEFT JOIN LATERAL (
        SELECT true AS is_retired FROM ingest.product_row p
        WHERE (p.partition_id, p.sku) = (catalog_id, key.sku COLLATE "default") AND NOT is_active AND catalog_id IS NOT NULL OFFSET 0
    ) AS retired ON true
    LEFT JOIN (
        SELECT partition_id, sku, (was).is_active IS FALSE AS was_retired FROM key WHERE entity = 'product'
    ) AS product ON (product.partition_id, product.sku) = (catalog_id, key.sku)
),
told AS (
    INSERT INTO ingest.change_entry
    SELECT (SELECT coalesce(max(last_id), :last_id) FROM load) + row_number() OVER (ORDER BY entity <> 'product', entity, partition_id, sku, part),
           now(), partition_id, entity,
           CASE WHEN (stored).is_active IS NOT TRUE THEN 'removed' WHEN (was).is_active THEN 'changed' ELSE 'added' END,
           source, credential, sku, coalesce(stored, ingest.describe_removal(was))
    FROM shown WHERE was IS DISTINCT FROM stored
    RETURNING change_id
)
UPDATE ingest.change_head SET last_change_id = greatest(:last_id, (SELECT max(last_id) FROM load), (SELECT max(change_id) FROM told));

-- name: summarize
-- What the batch would do, with examples.
SELECT entity, action, count(*) AS rows,
       array_agg(concat_ws(' ', sku, nullif(part, '') || ':', CASE WHEN action = 'changed' THEN shown END,
                           CASE WHEN action <> 'added' THEN coalesce(ingest.format_field(old_values, shown), 'nothing') END,
                           CASE WHEN action = 'changed' THEN '→' END,
                           CASE WHEN action <> 'removed' THEN coalesce(ingest.format_field(new_values, shown), 'nothing') END)
                 ORDER BY rank) FILTER (WHERE rank <= :examples) AS examples
FROM (
    SELECT *, row_number() OVER (PARTITION BY entity, action ORDER BY sku, part) AS rank
    FROM pg_temp.batch CROSS JOIN LATERAL (
        SELECT CASE WHEN (new_values).is_active IS NOT TRUE THEN 'removed' WHEN (old_values).is_active THEN 'changed' ELSE 'added' END
    ) AS what (action)
    WHERE partition_id = :partition_id AND old_values IS DISTINCT FROM new_values AND ((old_values).is_active OR (new_values).is_active)
) AS ranked
CROSS JOIN LATERAL (SELECT CASE WHEN rank <= :examples THEN ingest.choose_field(entity, old_values, new_values) END OFFSET 0) AS chosen (shown)
GROUP BY entity, action ORDER BY entity <> 'product', entity, action;

-- name: find_undo_start
-- When the given sweep began; with none given, the newest that changed anything and stands.
SELECT kind, credential, started_at FROM ingest.sweep JOIN ingest.partition USING (partition_id)
WHERE concat_ws('/', source, kind, credential) = ANY(:partitions)
  AND coalesce(sweep_id = CAST(:sweep_id AS numeric), added + changed + retired > 0 AND verdict IS DISTINCT FROM 'undone')
ORDER BY sweep_id DESC LIMIT 1;

-- name: list_sweeps_to_undo
-- A partition's sweeps since a moment, oldest first.
SELECT sweep_id, started_at, first_row_id FROM ingest.sweep WHERE partition_id = :partition_id AND started_at >= :since ORDER BY sweep_id;

-- name: take_earlier_states
-- Each row that has changed since, with the state that it had then. Returns how many of those states are no longer kept.
WITH earlier AS (
    SELECT r.*, version.valid_from, version.row_values AS earlier_values
    FROM ingest.list_rows('{entity}') AS r
    LEFT JOIN LATERAL (
        SELECT * FROM (SELECT * FROM ingest.list_versions('{entity}', r.id, r.row_values) OFFSET 0) AS own
        WHERE valid_to >= :since AND r.id < :first_row_id
        ORDER BY valid_to LIMIT 1
    ) AS version ON true
    WHERE partition_id = :partition_id AND changed_at >= :since
),
added AS (
    INSERT INTO pg_temp.batch (id, partition_id, entity, cause, sku, part, min_quantity, old_values, new_values)
    SELECT id, partition_id, '{entity}', 'undone', sku, part, min_quantity, row_values, earlier_values FROM earlier
)
SELECT count(*) FROM earlier WHERE id < :first_row_id AND (valid_from < :since) IS NOT TRUE;

-- name: restore_history
-- The later states leave history, and so do the rows that were added. Nobody has confirmed a restored value since it was stored.
WITH undone AS (
    SELECT id, new_values FROM pg_temp.batch WHERE (partition_id, entity) = (:partition_id, '{entity}')
),
forgotten AS (
    DELETE FROM ingest.{entity}_version WHERE id = ANY(ARRAY(SELECT id FROM undone)) AND (valid_to >= :since) IS TRUE
    RETURNING id, valid_from, {terms} AS sent_terms
),
deleted AS (
    DELETE FROM ingest.{entity}_row WHERE id = ANY(ARRAY(SELECT id FROM undone WHERE (new_values).is_active IS NULL))
)
UPDATE ingest.{entity}_row AS stored
SET ({values}{and_terms}) = ({new_values}{and_sent_terms}), is_active = (new_values).is_active, changed_at = valid_from, last_confirmed_at = valid_from,
    fingerprint = NULL, sweep_id = NULL, missed_sweeps = 0
FROM undone JOIN (SELECT DISTINCT ON (id) * FROM forgotten ORDER BY id, valid_from) AS first USING (id)
WHERE stored.id = undone.id AND stored.id = ANY(ARRAY(SELECT id FROM undone WHERE (new_values).is_active IS NOT NULL));

-- name: mark_sweeps_undone
-- A file's kinds were swept together, so one that changed nothing is undone with its twin. Any other such sweep loses its
-- watermark, so that the next one is full and a version that was only held is not refused.
-- No record that these sweeps quarantined may be replayed.
WITH idle AS (
    SELECT started_at FROM ingest.sweep WHERE partition_id = ANY(:partition_ids) AND started_at >= :since
    GROUP BY started_at HAVING sum(added + changed + retired) = 0 AND NOT bool_or(verdict IN ('rejected', 'undone') IS TRUE)
),
marked AS (
    UPDATE ingest.sweep
    SET verdict = CASE WHEN started_at NOT IN (TABLE idle) OR verdict IS NOT NULL THEN 'undone' END,
        watermark = CASE WHEN started_at NOT IN (TABLE idle) THEN watermark END,
        quarantined = 0
    WHERE partition_id = ANY(:partition_ids) AND started_at >= :since
    RETURNING partition_id, sweep_id
)
DELETE FROM ingest.quarantined_record WHERE (partition_id, sweep_id) IN (TABLE marked);
