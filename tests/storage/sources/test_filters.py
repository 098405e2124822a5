import pyarrow as pa
import pytest

from scheffe.estimators.errors import InputError

TABLE = {
    "row": [0, 1, 2, 3],
    "month": [6, 7, 8, None],
    "my place": ["JFK", "O'Hare", "NA", None],
    "day": pa.array(["2024-01-30", "2024-01-31", "2024-02-01", None]).cast("date32"),
    "late": [True, False, True, None],
}
CSV = """row,month,my place,day,late
0,6,JFK,2024-01-30,TRUE
1,7,O'Hare,2024-01-31,FALSE
2,8,NA,2024-02-01,TRUE
3,NA,,,
"""


@pytest.mark.parametrize(
    ("where", "kept"),
    [
        ("month == 7", [1]),
        ("month=7", [1]),
        ("month != 7", [0, 2]),
        ("not month > 6.5", [0]),
        ("7 <= month", [1, 2]),
        ("6 < month <= 7", [1]),
        ("month BETWEEN 7 AND 1e3", [1, 2]),
        ("month in [6, 8,]", [0, 2]),
        ("month not in (6, 8)", [1]),
        ("month is null", [3]),
        ("month < 7 or month > 7 and late == false", [0]),
        ("~((month < 7) | (month > 7))", [1]),
        ("`my place` == JFK", [0]),
        ("`my place` == 'O''Hare'", [1]),
        ('`my place` in ("NA", "x")', [2]),
        ("`my place` is not null", [0, 1, 2]),
        ("day >= 2024-01-31", [1, 2]),
        ("day < '2024-01-31 12:00'", [0, 1]),
        ("late == true", [0, 2]),
        (("month > 6", "month < 8"), [1]),
        ("month > 99", []),
    ],
)
def test_a_filter_keeps_the_same_rows_of_every_source(read, save, where, kept):
    for source in (pa.table(TABLE), save("a.parquet", TABLE, row_group_size=1), save("a.csv", CSV)):
        assert read(source, "row", where=where).values == kept


@pytest.mark.parametrize(
    ("where", "message"),
    [
        ("", "is missing"),
        ("month", "is expected at the end"),
        ("month == 7 7", '"7" is not expected'),
        ("month + 1 == 7", "is expected before"),
        ("print('x')", "Cannot read the filter"),
        ("month == 'July", "stops making sense"),
        ("(" * 999, "nested"),
        ("mnth == 7", 'Did you mean "month"'),
        ("month == July", "Give a number"),
        ("day > 5", "Give a date"),
        ("month > row", "needs a value"),
        ("`my place` > 5", '"JFK", which is not a number'),
    ],
)
def test_bad_filters(read, where, message):
    with pytest.raises(InputError, match=message):
        read(pa.table(TABLE), "row", where=where)


def test_row_groups_that_cannot_match_are_not_read(read, save):
    path = save("a.parquet", TABLE, row_group_size=1)
    for where in ("month == 8", "day > 2024-01-31", "`my place` == NA"):
        partition = read(path, "row", where=f"{where} and row < 3").source.partitions[0]
        assert [batch["row"].to_pylist() for batch in partition.batches()] == [[2]]


def test_hive_keys_are_columns_and_rule_out_files(read, save, tmp_path):
    save("month=07/city=New%20York/0.parquet", {"v": [1.0, 2]})
    save("month=10/city=__HIVE_DEFAULT_PARTITION__/0.parquet", {"v": [3.0]})
    assert read(tmp_path, by="city").labels == ["New York", "New York", None]
    assert read(tmp_path, by="month").labels == [7, 7, 10]
    assert read(tmp_path, "month").values == [7, 7, 10]
    save("month=1/city=x/0.parquet", b"never opened")
    assert read(tmp_path, where="month > 7 or (month == 7 and v > 1)").values == [2, 3]


def test_hive_dates(read, save, tmp_path):
    for day in (30, 31):
        save(f"day=2024-01-{day}/0.csv", f"v\n{day}\n")
    assert read(tmp_path, where="day > 2024-01-30").values == [31]
    assert read(tmp_path, where="day > 2025-01-01").source.partitions == ()
    assert read(tmp_path, "day").values == [19752, 19753]
