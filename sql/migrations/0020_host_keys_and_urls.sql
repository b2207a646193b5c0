-- The keys of SFTP servers.

CREATE TABLE ingest.host_key (
    host text PRIMARY KEY,
    key text NOT NULL
);
