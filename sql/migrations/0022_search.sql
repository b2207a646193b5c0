-- An index of products' words, for suggestions and for search. A sweep only notes what changed: the search reads it later.

-- Only ingestion_assets.offers.search writes it. It gives candidates, which are then read afresh from product_row.
CREATE TABLE ingest.search_term (
    term text COLLATE "C" PRIMARY KEY,
    -- The ids of the products that have the term, or once had it, as a 64-bit Roaring bitmap.
    products bytea NOT NULL
);
ALTER TABLE ingest.search_term ALTER products SET STORAGE EXTERNAL;

-- What search_term has yet to take in. It commits with the products, so no kill can lose it.
CREATE TABLE ingest.search_backlog (
    new_ids int8range,
    changed_ids bigint[],
    CHECK (num_nulls(new_ids, changed_ids) = 1)
);
INSERT INTO ingest.search_backlog (new_ids) SELECT int8range(min(id), max(id), '[]') FROM ingest.product_row HAVING count(*) > 0;

CREATE FUNCTION ingest.note_products_to_index() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    IF TG_OP = 'INSERT' THEN
        INSERT INTO ingest.search_backlog (new_ids) SELECT int8range(min(id), max(id), '[]') FROM new_rows HAVING count(*) > 0;
    ELSIF TG_OP = 'DELETE' THEN
        INSERT INTO ingest.search_backlog (changed_ids) SELECT array_agg(id) FROM old_rows HAVING count(*) > 0;
    ELSE
        INSERT INTO ingest.search_backlog (changed_ids)
        SELECT array_agg(id)
        FROM (
            SELECT id, partition_id, name, brand, article, is_active FROM old_rows
            EXCEPT
            SELECT id, partition_id, name, brand, article, is_active FROM new_rows
        ) AS changed
        HAVING count(*) > 0;
    END IF;
    RETURN NULL;
END
$$;

CREATE TRIGGER index_new_products AFTER INSERT ON ingest.product_row REFERENCING NEW TABLE AS new_rows
FOR EACH STATEMENT EXECUTE FUNCTION ingest.note_products_to_index();
CREATE TRIGGER index_changed_products AFTER UPDATE ON ingest.product_row REFERENCING OLD TABLE AS old_rows NEW TABLE AS new_rows
FOR EACH STATEMENT EXECUTE FUNCTION ingest.note_products_to_index();
CREATE TRIGGER index_deleted_products AFTER DELETE ON ingest.product_row REFERENCING OLD TABLE AS old_rows
FOR EACH STATEMENT EXECUTE FUNCTION ingest.note_products_to_index();
