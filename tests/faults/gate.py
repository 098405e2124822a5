"""Holds one read of a file open, so that a test can strike in the middle of a pass.

A worker loads this with `--preload`. As a script, it is the `scheffe` command with gates.
"""

import os
from pathlib import Path
from time import sleep

import numpy as np

from scheffe.estimators.chunk import Chunk
from scheffe.estimators.exact import Exact
from scheffe.storage.sources.partition import Partition


def beside(path, purpose):
    return Path(path).with_name(f".{Path(path).name}.{purpose}")


def install():
    chunks = Partition.chunks

    def gated(partition, ahead):
        gate, reads, held = (beside(partition.title, each) for each in ("gate", "reads", "held"))
        if gate.exists():
            with reads.open("a") as file:
                print(os.getpid(), file=file)
            if len(reads.read_text().split()) == int(gate.read_text()):
                held.touch()
                try:
                    # It is slow and not stuck: chunks keep coming, with no rows.
                    while gate.exists():
                        sleep(0.02)
                        yield Chunk((Exact(np.empty(0)),))
                finally:
                    held.unlink()
        yield from chunks(partition, ahead)

    Partition.chunks = gated


def dask_setup(worker):
    install()


if __name__ == "__main__":
    from scheffe.cli.main import program

    install()
    program()
