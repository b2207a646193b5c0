-- Whether one more full sweep would retire something. Stock that a complete list has set to 0 waits for nothing.
SELECT EXISTS (
    SELECT FROM ingest.partition s
    WHERE (s.source, s.credential, s.kind) = (:source, :credential, :kind) AND (
        EXISTS (SELECT FROM ingest.product_row WHERE partition_id = s.partition_id AND is_active AND missed_sweeps = 1)
        OR EXISTS (SELECT FROM ingest.price_row WHERE partition_id = s.partition_id AND is_active AND missed_sweeps = 1)
        OR EXISTS (
            SELECT FROM ingest.stock_row
            WHERE partition_id = s.partition_id AND is_active AND missed_sweeps = 1
              AND (quantity IS DISTINCT FROM 0 OR s.complete_stock IS NULL)
        )
    )
);
