SELECT seen_ids FROM ingest.sweep_batch WHERE (sweep_id, listing_digest) = (:sweep_id, :listing_digest);
