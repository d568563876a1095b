"""The SQL that is sent to PostgreSQL around the model's statement."""

from collections.abc import Sequence

from toolcrib_database._engine import MAX_ROW_BYTES
from toolcrib_database._sql_text import before_semicolon

ROW_TOO_LARGE_MARKER = "toolcrib: bytes in a row: "
_BYTEA = 17  # the type's OID

# These settings last until the transaction ends. The first two columns identify the transaction
# for TERMINATE, because behind a pooler the driver reports a made-up process id.
SET_UP = """
SELECT pg_backend_pid(), extract(epoch FROM now())::text,
       set_config('statement_timeout', %s, true),
       set_config('cursor_tuple_fraction', '1', true),
       set_config('idle_in_transaction_session_timeout', '60s', true)
"""
TERMINATE = """
SELECT pg_terminate_backend(pid) FROM pg_stat_activity
WHERE pid = %s AND extract(epoch FROM xact_start)::text = %s
"""
# A statement can leave state in its session: SET, a temporary table, an advisory lock. PgBouncer
# would hand that session to its next client, unless we disconnect inside a transaction. Deferred
# constraints are checked first, because a COMMIT that fails would skip the BEGIN.
COMMIT = "SET CONSTRAINTS ALL IMMEDIATE; COMMIT; BEGIN"
# A superuser can read and write the server's files even in a read-only transaction. With
# row_security off, a policy that would hide rows from the new role raises an error instead.
DROP_SUPERUSER = """
SELECT set_config('role', rolname, true), set_config('row_security', 'off', true) FROM pg_roles
WHERE rolname = 'pg_read_all_data' AND current_setting('is_superuser') = 'on'
"""
SCHEMA = """
SELECT format(E'CREATE %s %s (\\n  %s\\n);%s',
    CASE WHEN c.relkind IN ('v', 'm') THEN 'VIEW' ELSE 'TABLE' END, c.oid::regclass,
    concat_ws(E',\\n  ',
        (SELECT string_agg(concat_ws(' ', quote_ident(attname), format_type(atttypid, atttypmod),
                    CASE WHEN attnotnull THEN 'NOT NULL' END,
                    CASE WHEN attidentity != '' THEN 'GENERATED AS IDENTITY' END,
                    (SELECT 'DEFAULT ' || pg_get_expr(adbin, adrelid) FROM pg_attrdef
                     WHERE adrelid = attrelid AND adnum = attnum),
                    (SELECT '/* ' || string_agg(quote_literal(enumlabel), ', ') || ' */'
                     FROM pg_enum WHERE enumtypid = atttypid),
                    '/* ' || col_description(c.oid, attnum) || ' */'), E',\\n  ' ORDER BY attnum)
         FROM pg_attribute WHERE attrelid = c.oid AND attnum > 0 AND NOT attisdropped),
        (SELECT string_agg(pg_get_constraintdef(oid), E',\\n  ' ORDER BY contype DESC, conname)
         FROM pg_constraint WHERE conrelid = c.oid AND contype IN ('p', 'u', 'f', 'c'))),
    ' /* ' || obj_description(c.oid, 'pg_class') || ' */')
FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace
WHERE c.relkind IN ('r', 'p', 'v', 'm', 'f') AND NOT c.relispartition
    AND n.nspname !~ '^(pg_|information_schema$)' AND has_any_column_privilege(c.oid, 'SELECT')
ORDER BY n.nspname, c.relname
"""


def with_row_size_limit(sql: str, column_types: Sequence[int], offset: int) -> str:
    """Return a query that skips `offset` rows, and fails instead of sending one that is too large.

    The server must check this, because the driver cannot receive less than a whole row. The
    failure is a cast of `ROW_TOO_LARGE_MARKER` to an integer, as plain SQL cannot raise an error.
    """
    names = [f"c{position}" for position in range(len(column_types))]
    aliases = f"({', '.join(names)})" if names else ""
    sizes = [
        f"coalesce(octet_length({name}), 0)" if oid == _BYTEA else f"octet_length(concat({name}))"
        for name, oid in zip(names, column_types, strict=True)
    ]
    size = " + ".join(["0::bigint", *sizes])
    # OFFSET, even of 0, also keeps the planner from evaluating a column's expression twice.
    return f"""
        SELECT * FROM (
            SELECT * FROM (\n{before_semicolon(sql)}\n) AS original {aliases} OFFSET {offset:d}
        ) AS wanted
        WHERE CASE WHEN {size} <= {MAX_ROW_BYTES} THEN true
            ELSE ('{ROW_TOO_LARGE_MARKER}' || {size})::integer = 0 END
    """
