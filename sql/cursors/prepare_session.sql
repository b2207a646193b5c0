-- Name the connection after its run, and have the server notice soon if that run dies:
-- within half a second if it is killed in mid-statement, and a minute if its machine vanishes.
-- The connection idles while a page is fetched, so no idle timeout may end it.
SELECT pg_backend_pid(),
       set_config('application_name', :holder, false),
       set_config('client_connection_check_interval', '500', false),
       set_config('tcp_keepalives_idle', '30', false),
       set_config('tcp_keepalives_interval', '10', false),
       set_config('tcp_keepalives_count', '3', false),
       set_config('idle_session_timeout', '0', false);
