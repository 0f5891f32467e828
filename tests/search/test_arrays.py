import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from searchstore import arrays

sets = st.sets(st.integers(0, 60) | st.integers(0, 2**40)) | st.sets(st.integers(0, 60))


@given(sets, sets, st.sampled_from([0, 1_000]))
def test_set_operations_equal_pythons_by_table_and_by_binary_search(monkeypatch, one, other, many):
    monkeypatch.setattr(arrays, "_MANY", many)
    left, right = (np.array(sorted(each), np.int64) for each in (one, other))
    in_left, in_right = arrays.overlap(left, right)
    assert left[in_left].tolist() == right[in_right].tolist() == sorted(one & other)
    assert in_left.dtype == in_right.dtype == np.int64
    assert arrays.intersection(left, right).tolist() == sorted(one & other)
    assert arrays.difference(left, right).tolist() == sorted(one - other)
    assert arrays.union([left, right]).tolist() == sorted(one | other)


@given(st.lists(st.integers(0, 5)), st.integers(0, 8))
def test_the_highest_values_come_from_the_top_with_ties_in_order(values, count):
    expected = sorted(range(len(values)), key=lambda n: -values[n])[:count]
    assert arrays.highest(np.array(values, np.int64), count).tolist() == expected
