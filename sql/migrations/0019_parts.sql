-- A list may come in several files, and files of changes may follow it. `progress` is the file connector's own note of
-- those that it has applied, and of the names that they declared.
ALTER TABLE ingest.swept_file
    ADD parts text[],
    ADD unread_files integer NOT NULL DEFAULT 0,
    ADD progress jsonb;

CREATE OR REPLACE VIEW ingest.files AS
SELECT s.source, s.credential, s.kind, f.name, f.digest, f.renewed_at, f.swept_at,
       (SELECT coalesce(sum(value::bigint), 0)::bigint FROM jsonb_each_text(f.skipped)) AS skipped_rows,
       f.skipped, f.stated_at, coalesce(f.parts, ARRAY[f.name]) AS parts, f.unread_files
FROM ingest.swept_file f
JOIN ingest.partition s USING (partition_id);

COMMENT ON COLUMN ingest.files.digest IS 'The SHA-256 of its bytes or, for a list in several files, of their digests.';
COMMENT ON COLUMN ingest.files.skipped_rows IS 'How many rows were not read as products, in any sheet or part.';
COMMENT ON COLUMN ingest.files.skipped IS 'Those rows by what or where they were, such as blank, total, above the header, or in a sheet that was not read.';
COMMENT ON COLUMN ingest.files.stated_at IS 'The date that the file gives itself, or its oldest part does; null if there is none.';
COMMENT ON COLUMN ingest.files.parts IS 'The files, or members of a ZIP, that were read as one list.';
COMMENT ON COLUMN ingest.files.unread_files IS 'How many other files matched or were in its ZIP, such as older versions and pictures.';

-- A price's own pack_size counts the product's units: a piece of 3, of goods that are sold by the metre, is 3 metres.
CREATE OR REPLACE FUNCTION ingest.measure_unit(unit text, pack_size numeric, product_unit text, product_pack_size numeric) RETURNS jsonb
LANGUAGE plpgsql IMMUTABLE PARALLEL SAFE AS $$
DECLARE
    own jsonb := ingest.read_unit(coalesce(unit, product_unit));
    usual jsonb := CASE WHEN unit <> product_unit THEN ingest.read_unit(product_unit) ELSE own END;
    size numeric := coalesce(pack_size, CASE WHEN own IS NOT DISTINCT FROM usual THEN product_pack_size END);
BEGIN
    IF pack_size <> 1 AND own -> 0 <> usual -> 0 AND usual ->> 1 IS NOT NULL THEN
        RETURN jsonb_build_array(usual -> 0, pack_size * (usual -> 1)::numeric);
    END IF;
    IF own ->> 1 IS NOT NULL THEN
        RETURN CASE WHEN size IS NULL OR size IN (1, (own -> 1)::numeric) THEN own
                    WHEN own -> 1 = '1' THEN jsonb_build_array(own -> 0, size) END;
    END IF;
    -- A pack holds the product's own unit, or else pieces. A box of packs holds nobody knows what.
    RETURN CASE WHEN size IS NULL THEN NULL
                WHEN usual -> 1 = '1' THEN jsonb_build_array(usual -> 0, size)
                WHEN own IS NOT DISTINCT FROM usual THEN jsonb_build_array('piece', size) END;
END
$$;
