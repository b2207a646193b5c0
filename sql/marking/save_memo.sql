INSERT INTO ingest.marking_memo (batch_id, states) VALUES (:batch_id, :states)
ON CONFLICT (batch_id) DO UPDATE SET states = excluded.states;
