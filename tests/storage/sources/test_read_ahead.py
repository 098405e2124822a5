"""Reading in further threads gives the same rows and the same errors, and leaves no thread behind."""

import threading

import numpy as np
import pytest

from scheffe import InputError
from scheffe.storage.sources.read_ahead import read_ahead

ROWS = 600_000


def threads():
    return [each for each in threading.enumerate() if each.name.startswith("scheffe-read-ahead")]


@pytest.mark.parametrize("name", ["t.csv", "t.parquet"])
def test_the_rows_keep_their_order_filter_and_groups(read, save, name):
    x = np.arange(ROWS)
    text = "x,g\n" + "".join(f"{i},g{i // 1000}\n" for i in range(ROWS))
    path = save(name, text if name == "t.csv" else {"x": x, "g": np.char.add("g", (x // 1000).astype(str))})
    rows = read(path, "x", by="g", where="x >= 300000 or x < 10", ahead=True)
    kept = x[(x >= 300_000) | (x < 10)]
    assert len(rows.chunks) > 2 and np.array_equal(rows.columns[0], kept)
    assert rows.labels == [f"g{i // 1000}" for i in kept]


@pytest.mark.parametrize(("last", "words"), [("12 kg,1", "12 kg"), ("1,2,3", "has 3")])
def test_a_late_fault_names_the_file(read, save, last, words):
    with pytest.raises(InputError, match=rf"t\.csv.*{words}"):
        read(save("t.csv", "x,y\n" + "1.5,2\n" * ROWS + last), "x", ahead=True)
    assert not threads()


def test_it_stays_a_few_items_ahead_and_closes_what_it_reads():
    events = []

    def numbers():
        try:
            for each in range(1, 100):
                events.append(each)
                yield each
        finally:
            events.append("closed")

    ahead = read_ahead(numbers())
    assert next(ahead) == 1
    ahead.close()
    assert events == [1, 2, 3, "closed"] and not threads()
