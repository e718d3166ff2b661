"""Tables as people save them: CSV in any dialect, workbooks and Parquet."""

from tellsign.tables.header import MissingColumn, Row
from tellsign.tables.reader import as_safe_csv, find_delimiter, read_table, starts_formula

__all__ = ["MissingColumn", "Row", "as_safe_csv", "find_delimiter", "read_table", "starts_formula"]
