"""The limit on the results that are dense matrices, whose size is far beyond that of the data."""

MOST_ENTRIES = 10**9  # 8 GB


def check_dense_size(shape: tuple[int, int], what: str, remedy: str) -> None:
    """Refuse a matrix that is too large, before any of it is built."""
    if (size := shape[0] * shape[1]) > MOST_ENTRIES:
        raise ValueError(
            f"{what} would be a dense matrix of {shape[0]:,} by {shape[1]:,} entries "
            f"({8 * size / 1e9:,.0f} GB), and the limit is {MOST_ENTRIES:,} entries. {remedy}"
        )
