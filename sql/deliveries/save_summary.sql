-- A dropped UPD is verified again while a code has no answer, after as long again as it has waited so far.
UPDATE ingest.marking_import
SET verified_at = now(), verdict = :verdict, failures = :failures, unchecked = :unchecked, run_id = :run_id,
    verdict_changed_at = CASE WHEN (failures, unchecked > 0) = (:failures, :unchecked > 0) THEN coalesce(verdict_changed_at, now())
                              ELSE now() END,
    verify_at = CASE WHEN :unchecked > 0 AND dropped_at IS NOT NULL
                     THEN now() + least(greatest(now() - dropped_at, interval '1 minute'), interval '1 hour') END,
    dropped_at = CASE WHEN :verdict <> 'ok' THEN dropped_at END
WHERE import_id = :import_id;
