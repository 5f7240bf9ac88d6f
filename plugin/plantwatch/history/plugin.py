"""Registers the readers of history files."""

from plantwatch import hookimpl
from plantwatch.plugins import Register


@hookimpl
def register_history_readers(register: Register) -> None:
    for suffix in (".csv", ".tsv", ".txt", ".gz"):
        register(suffix, "plantwatch.history.csv_table:read_csv")
    for suffix in (".parquet", ".pq"):
        register(suffix, "plantwatch.history.parquet_table:read_parquet")
    for suffix in (".xlsx", ".xlsm", ".xls", ".ods"):
        register(suffix, "plantwatch.history.xlsx_table:read_workbook")
