-- A table's constant, such as `brand: {value: EKF}`, could also be stored in `attributes`, as `_brand`. The supplier
-- never sent that, so it is taken out of the products, their history and the feed, and this counts as no change.

-- Those last swept from a file of no named format. A sweep keeps a digest of each setting that is not at its default.
CREATE TEMPORARY TABLE table_partition ON COMMIT DROP AS
SELECT partition_id
FROM (SELECT DISTINCT ON (partition_id) partition_id, settings FROM ingest.sweep ORDER BY partition_id, sweep_id DESC) AS latest
WHERE settings ->> 'connector' = encode(sha256('"file"'), 'hex') AND settings -> 'format' IS NULL;

-- A column that is really titled `_brand` was kept only if the field `brand` was not mapped, and so is null.
-- A constant leaves its field null only if it is empty, 0 or a dash.
CREATE FUNCTION pg_temp.list_constants(attributes jsonb, VARIADIC fields text[]) RETURNS text[] LANGUAGE sql IMMUTABLE AS $$
    SELECT array_agg(key)
    FROM unnest(ARRAY['_name', '_brand', '_article', '_barcode', '_unit', '_pack_size', '_order_multiple'], fields) AS each (key, field)
    WHERE attributes ->> key ~ '^[\s0.,–—-]*$' OR attributes -> key IS NOT NULL AND field IS NOT NULL
$$;

CREATE TEMPORARY TABLE marked_product ON COMMIT DROP AS
SELECT id, pg_temp.list_constants(attributes, name, brand, article, barcode, unit, pack_size::text, order_multiple::text) AS keys
FROM ingest.product_row WHERE partition_id IN (TABLE table_partition);

ALTER TABLE ingest.product_row DISABLE TRIGGER note_changed_rows, DISABLE TRIGGER note_changed_products;

-- With no fingerprint, a row is compared by its values when it is next read.
UPDATE ingest.product_row AS r SET attributes = attributes - keys, fingerprint = NULL
FROM marked_product AS marked
WHERE marked.id = r.id AND keys IS NOT NULL;

ALTER TABLE ingest.product_row ENABLE TRIGGER note_changed_rows, ENABLE TRIGGER note_changed_products;

WITH marked AS MATERIALIZED (
    SELECT ctid AS place,
           pg_temp.list_constants(attributes, name, brand, article, barcode, unit, pack_size::text, order_multiple::text) AS keys
    FROM ingest.product_version WHERE id IN (SELECT id FROM marked_product)
)
UPDATE ingest.product_version SET attributes = attributes - keys FROM marked WHERE ctid = place AND keys IS NOT NULL;

WITH marked AS MATERIALIZED (
    SELECT change_id,
           pg_temp.list_constants(attributes, name, brand, article, barcode, unit, pack_size::text, order_multiple::text) AS keys
    FROM (
        SELECT change_id, (new_values).* FROM ingest.change_entry
        WHERE partition_id IN (TABLE table_partition) AND entity = 'product'
    ) AS entry
)
UPDATE ingest.change_entry AS entry SET new_values.attributes = (new_values).attributes - keys
FROM marked
WHERE marked.change_id = entry.change_id AND keys IS NOT NULL;

DROP FUNCTION pg_temp.list_constants;
