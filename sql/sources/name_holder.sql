-- A sweep that finds its partition locked names the holder by this.
SELECT set_config('application_name', :holder, true);
