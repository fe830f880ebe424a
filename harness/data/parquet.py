"""Parquet files, whose size on the disk says little of their size in memory."""

from pathlib import Path
from typing import Any

from harness import paths
from harness.data.text import check_size
from harness.errors import UserError

_BYTES_A_VALUE = 32  # as a Python object, at the least
_ROWS_AT_ONCE = 256


def parquet_rows(path: Path) -> list[dict[str, Any]]:
    import pyarrow
    from pyarrow import parquet

    try:
        with parquet.ParquetFile(path) as file:
            _check_unpacked(path, file.metadata)
            return file.read().to_pylist()
    except (pyarrow.ArrowException, OSError, ValueError) as error:
        raise UserError(f"{paths.shown(path)} cannot be read as Parquet ({error}).") from error


def _check_unpacked(path: Path, metadata: Any) -> None:
    """A text that is saved once may stand in every row. So it is counted first, without being copied."""
    from pyarrow import parquet

    groups = [metadata.row_group(number) for number in range(metadata.num_row_groups)]
    chunks = [(group.column(n), metadata.schema.column(n)) for group in groups for n in range(group.num_columns)]
    check_size(path, max(sum(group.total_byte_size for group in groups), metadata.num_rows * 64))
    check_size(path, size := sum(chunk.num_values * (_BYTES_A_VALUE + column.length) for chunk, column in chunks))
    texts = {chunk.path_in_schema for chunk, _ in chunks if chunk.physical_type == "BYTE_ARRAY"}
    deltas = {chunk.path_in_schema for chunk, _ in chunks if any("DELTA" in name for name in chunk.encodings)}
    with parquet.ParquetFile(path, read_dictionary=list(texts - deltas)) as file:
        for number in range(len(groups)):
            for batch in file.iter_batches(_ROWS_AT_ONCE, row_groups=[number]):
                check_size(path, size := size + sum(map(_text_bytes, batch.columns)))


def _text_bytes(array: Any) -> int:
    from pyarrow import compute, types

    if types.is_struct(array.type):
        return sum(map(_text_bytes, array.flatten()))
    if types.is_nested(array.type):
        return _text_bytes(array.values)
    if not types.is_dictionary(array.type):
        return array.nbytes
    if types.is_primitive(array.type.value_type):
        return 0
    return compute.sum(compute.binary_length(array.dictionary).take(array.indices)).as_py() or 0
