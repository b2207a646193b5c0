-- Behind a pooler it is asked for every page, so it does without partition_locks(), which reads every session's activity too.
SELECT EXISTS (
    SELECT FROM pg_locks
    WHERE locktype = 'advisory' AND granted AND pid = pg_backend_pid()
      AND classid = 1768843109 AND objid = :partition_id AND objsubid = 2
);
