"""Tables as people save them: CSV in any dialect, workbooks and Parquet."""

from tellsign.tables.delimited import as_safe_csv, find_delimiter, starts_formula
from tellsign.tables.header import MissingColumn, Row
from tellsign.tables.reader import read_table

__all__ = ["MissingColumn", "Row", "as_safe_csv", "find_delimiter", "read_table", "starts_formula"]
