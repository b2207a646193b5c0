-- Names this connection after its run, so that a sensor can tell a live run from one that a crash left STARTED.
SELECT set_config('application_name', :run_id, false), set_config('idle_session_timeout', '0', false);
