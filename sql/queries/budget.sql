-- name: cool_down
-- A longer cool-down that is already under way stands.
UPDATE ingest.request_budget
SET paused_until = now() + make_interval(secs => :seconds), pause_reason = :reason, pauses = pauses + 1
WHERE host = :host AND paused_until < now() + make_interval(secs => :seconds);

-- name: end_cool_down
UPDATE ingest.request_budget SET paused_until = '-infinity' WHERE host = :host;

-- name: get_cool_down
SELECT extract(epoch FROM paused_until - now())::float8, pause_reason
FROM ingest.request_budget
WHERE host = :host AND paused_until > now();

-- name: reserve_slot
-- Prepared, as it runs for every page.
-- Take the host's next free slot, and return the seconds until it. Returns no row while the host cools down.
-- A slower client's gap binds everyone until a minute after its last request, so the lowest rate wins
-- even between machines whose configs differ. A slot is not worth an fsync.
INSERT INTO ingest.request_budget AS budget (host, last_slot_at, gap, gap_expires_at)
SELECT :host, clock_timestamp(), make_interval(secs => :gap_seconds), clock_timestamp() + interval '1 minute'
WHERE set_config('synchronous_commit', 'off', true) = 'off'
ON CONFLICT (host) DO UPDATE
SET last_slot_at = greatest(
        clock_timestamp(),
        budget.last_slot_at + CASE WHEN budget.gap_expires_at > now() THEN greatest(budget.gap, excluded.gap) ELSE excluded.gap END
    ),
    gap = CASE WHEN budget.gap_expires_at > now() THEN greatest(budget.gap, excluded.gap) ELSE excluded.gap END,
    gap_expires_at = CASE
        WHEN budget.gap_expires_at > now() AND budget.gap > excluded.gap THEN budget.gap_expires_at
        ELSE excluded.gap_expires_at
    END,
    requests = budget.requests + 1,
    waited = budget.waited + greatest(budget.last_slot_at + budget.gap - clock_timestamp(), interval '0')
WHERE budget.paused_until <= clock_timestamp()
RETURNING greatest(extract(epoch FROM last_slot_at - clock_timestamp()), 0);
