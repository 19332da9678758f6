"""Reading CSV, TSV, XLSX and Parquet files."""
