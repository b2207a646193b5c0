-- One matcher at a time, until its transaction ends. If its process is killed, the server soon lets go.
SELECT set_config('client_connection_check_interval', '500', true), pg_advisory_xact_lock(hashtext('ingest.product_match'));
