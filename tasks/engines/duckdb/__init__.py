"""DuckDB as an engine. The program that runs the queries is tasks/sandbox/runtime/duckdb_server.py."""
