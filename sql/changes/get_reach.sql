SELECT last_change_id, expired_change_id, is_whole FROM ingest.change_feed;
