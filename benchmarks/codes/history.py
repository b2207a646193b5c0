"""Fills the product's tables, in SQL, with the codes of `goods.py` as they are on day 0 after years of changes."""

from benchmarks.codes.goods import BOX_CODES, GTINS, LOT_CODES, STATES, name_box, name_product
from benchmarks.harness import Database

DEPTH = 9
"""Rows of history for each code."""

_NOISE = "('x000' || substr(cis, 20, 5))::bit(32)::integer"

_ADD_CODES = f"""
    INSERT INTO ingest.marking_code (batch_id, cis)
    SELECT n / 1000 + 1,
           '01' || (%(gtins)s::text[])[n / {LOT_CODES} %% {len(GTINS)} + 1] || '215'
                || left(md5(n::text), 5) || lpad(to_hex(n), 7, '0')
    FROM generate_series(0, %(codes)s::integer - 1) AS n
"""
_ADD_BATCHES = """
    INSERT INTO ingest.marking_batch (queue, size, checked_at)
    SELECT 'repeat', count(*), now() FROM ingest.marking_code GROUP BY batch_id ORDER BY batch_id
"""
_ADD_STATES = f"""
    INSERT INTO ingest.marking_state (
        code_id, lifecycle_num, valid_from, status, status_ex, owner_inn, owner_name, withdraw_reason,
        mark_withdraw, parent, product_name, product_group
    )
    SELECT code_id, {DEPTH} - %(age)s, now() - (%(age)s + 1) * interval '100 days',
           (%(0)s::text[])[state], (%(1)s::text[])[state], (%(2)s::text[])[state], (%(3)s::text[])[state],
           (%(4)s::text[])[state], false,
           '{name_box(0)[:-15]}' || lpad((('x0' || right(cis, 7))::bit(32)::integer / {BOX_CODES})::text, 15, '0'),
           replace('{name_product("######")}', '######', substr(cis, 11, 6)), 'radio'
    FROM (SELECT *, ({_NOISE} %% 3 + 3 * %(age)s) %% 4 + 1 AS state FROM ingest.marking_code OFFSET 0) AS code
"""
_TALLY = f"""
    INSERT INTO ingest.marking_tally (status, codes)
    SELECT (%(0)s::text[])[{_NOISE} %% 3 + 1], count(*) FROM ingest.marking_code GROUP BY 1
"""


def fill(database: Database, codes: int) -> None:
    """A code's states lie far apart, as they do in life. The indexes grow with them, and are not built afterwards."""
    fields = {str(index): list(column) for index, column in enumerate(zip(*STATES, strict=True))}
    database.execute(_ADD_CODES, {"gtins": GTINS, "codes": codes})
    database.execute(_ADD_BATCHES)
    database.execute(_TALLY, fields)
    for age in reversed(range(DEPTH)):
        database.execute(_ADD_STATES, fields | {"age": age})
    database.execute("VACUUM ANALYZE")
