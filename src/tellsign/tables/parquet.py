"""Parquet, a few rows at a time."""

import io
from collections.abc import Iterator
from typing import IO, Any

from tellsign.files import Unreadable, check_expansion

SIGNATURE = b"PAR1"

_BATCH_ROWS = 16
"""Rows may share one stored text of the greatest length, and a batch is unpacked before it can be weighed."""


def parquet_rows(stream: IO[bytes]) -> Iterator[dict[str, Any]]:
    """The rows as plain values. A file that unpacks past the limit is refused."""
    import pyarrow as arrow
    from pyarrow import parquet

    packed, unpacked = stream.seek(0, io.SEEK_END), 0
    try:
        file = parquet.ParquetFile(stream, buffer_size=1 << 20, pre_buffer=False)
        groups = map(file.metadata.row_group, range(file.num_row_groups))
        check_expansion(sum(group.total_byte_size for group in groups), packed)
        schema = arrow.schema(field.with_type(_plain(field.type)) for field in file.schema_arrow)
        is_plain = schema == file.schema_arrow
        for batch in file.iter_batches(batch_size=_BATCH_ROWS, use_threads=False):
            rows = batch if is_plain else batch.cast(schema, safe=False)
            unpacked += rows.nbytes
            check_expansion(unpacked, packed)
            yield from rows.to_pylist()
    except MemoryError:
        raise
    except (arrow.ArrowException, OSError, OverflowError) as error:
        raise Unreadable("the Parquet file is damaged or cut short") from error


def _plain(kind: Any) -> Any:
    """Python's datetime has no nanoseconds, and a category weighs what its text does."""
    import pyarrow as arrow

    if arrow.types.is_timestamp(kind):
        return arrow.timestamp("us")
    return kind.value_type if arrow.types.is_dictionary(kind) else kind
