-- Until a table that is being loaded has statistics, the planner overrates queries that take a millisecond,
-- and would spend seconds on compiling each.
SET jit = off;
