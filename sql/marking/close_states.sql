-- Before add_states: the index that allows one current state is checked row by row.
UPDATE ingest.marking_state SET is_current = false, valid_to = now() WHERE code_id = ANY(:code_ids) AND is_current;
