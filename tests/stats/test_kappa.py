import pytest
from hypothesis import given
from hypothesis import strategies as st

from harness.stats import agreement


@given(st.lists(st.tuples(st.sampled_from("abc"), st.sampled_from("abc")), min_size=2, max_size=30))
def test_kappa_of_several_classes_is_cohens(pairs):
    first, second = zip(*pairs, strict=True)
    chance = sum(first.count(label) * second.count(label) for label in "abc") / len(pairs) ** 2
    found = agreement.cohen_kappa(pairs, [str(place // 2) for place in range(len(pairs))], seed=0)
    if chance == 1:
        assert found is None
    else:
        observed = sum(a == b for a, b in pairs) / len(pairs)
        assert (
            found.low <= found.value == pytest.approx((observed - chance) / (1 - chance)) and found.value <= found.high
        )
