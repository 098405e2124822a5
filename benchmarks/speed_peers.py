"""The programs that speed.py times beside scheffe: `speed_peers.py PEER COLUMN[,COLUMN] FILE...`.

Each imports its own libraries, and prints the rows that it saw.
"""

import sys


def dask_histogram(files, columns):
    """Find each column's range, then count into even bins: 8,192 for one column and 512² for two."""
    import boost_histogram as bh
    import dask
    import dask.dataframe as dd
    import dask_histogram as dh
    import numpy as np

    table = dd.read_parquet(files, columns=columns)
    lower, upper = dask.compute(table.min(), table.max())
    bins = 8192 if len(columns) == 1 else 512
    axes = [bh.axis.Regular(bins, lower[column], np.nextafter(upper[column], np.inf)) for column in columns]
    return int(
        dh.factory(*(table[column].to_dask_array() for column in columns), axes=axes).compute().sum(flow=True)
    )


def decode(files, columns):
    """Decode the columns once with pyarrow, a file to a thread, and do nothing with them."""
    from concurrent.futures import ThreadPoolExecutor

    import pyarrow as pa
    import pyarrow.parquet as pq

    def read(path):
        if path.endswith(".csv"):
            from pyarrow import csv

            return sum(map(len, csv.open_csv(path, csv.ReadOptions(use_threads=False))))
        with pq.ParquetFile(path) as file:
            return sum(
                len(file.read_row_group(i, columns, use_threads=False)) for i in range(file.num_row_groups)
            )

    with ThreadPoolExecutor(pa.cpu_count()) as pool:
        return sum(pool.map(read, files))


def kdepy(files, columns):
    """Load the column, and estimate it on 8,192 points with the improved Sheather–Jones bandwidth."""
    import pyarrow.parquet as pq
    from KDEpy import FFTKDE

    values = pq.read_table(files, columns=columns).column(0).to_numpy()
    FFTKDE(bw="ISJ").fit(values).evaluate(8192)
    return len(values)


if __name__ == "__main__":
    peer = {"dask-histogram": dask_histogram, "decode": decode, "KDEpy": kdepy}[sys.argv[1]]
    print(peer(sys.argv[3:], sys.argv[2].split(",")))
