"""The PostgreSQL settings of every connection, so that no default of a server, database or role changes a result."""

# These are set at connection time, so RESET restores them.
SESSION = {
    "DateStyle": "ISO,YMD",
    "IntervalStyle": "postgres",
    "TimeZone": "UTC",
    "timezone_abbreviations": "Default",
    "lc_monetary": "C",
    "lc_numeric": "C",
    "lc_time": "C",
    "extra_float_digits": "1",
    "bytea_output": "hex",
    "xmlbinary": "base64",
    "xmloption": "content",
    "standard_conforming_strings": "on",
    "backslash_quote": "safe_encoding",
    "array_nulls": "on",
    "transform_null_equals": "off",
    "quote_all_identifiers": "off",
    "default_text_search_config": "pg_catalog.simple",
    "check_function_bodies": "on",
    "plpgsql.check_asserts": "on",
    "row_security": "on",
    "exit_on_error": "off",
    # The default begins with the schema that is named like the role, and Tierflow's functions are in `tierflow`.
    "search_path": "public",
    "default_transaction_isolation": "read committed",
    "default_transaction_read_only": "off",
    "statement_timeout": "0",
    "lock_timeout": "0",
    "idle_session_timeout": "0",
    "idle_in_transaction_session_timeout": "0",
    "client_min_messages": "notice",
    "cursor_tuple_fraction": "1",
}


def startup_options(**changes: str) -> str:
    """Return the value for libpq's `options` keyword."""
    return " ".join(f"-c {name}=" + value.replace(" ", r"\ ") for name, value in (SESSION | changes).items())
