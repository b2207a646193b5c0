-- States before one that began long ago. A code loses its oldest first, since one with no next would pass for current.
DELETE FROM ingest.marking_state
WHERE ctid = ANY(ARRAY(
    SELECT earlier.ctid
    FROM ingest.marking_state later
    CROSS JOIN LATERAL (
        SELECT ctid FROM ingest.marking_state WHERE code_id = later.code_id AND lifecycle_num < later.lifecycle_num OFFSET 0
    ) AS earlier
    WHERE later.ctid >= CAST(:first AS tid) AND later.ctid < CAST(:end AS tid)
      AND later.lifecycle_num > 1 AND later.valid_from < now() - :days * interval '1 day'
));
