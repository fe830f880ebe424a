from contextlib import suppress

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from harness.audit.rules import marks
from harness.build.asker import Unusable
from harness.build.candidates import pruned, sentence_with, usable
from harness.data.replies import plain


@pytest.mark.parametrize(
    "written",
    [
        "** The wug & I left early.",
        '2. **Sentence 2:** "The *wug* &amp; I left early."',
        "- “The `wug` & I left early”.",
        "Incorrect: the <b>wug</b> & I  left\nearly",
        "The __wug__ & I left early.",
    ],
)
def test_markup_is_stripped(written):
    assert sentence_with("wug", written) == "The wug & I left early."


@pytest.mark.parametrize(
    ("written", "reason"),
    [
        ("The wuggery was shut today.", "does not use the term"),
        ("One wug met two wugs today.", "uses the term twice"),
        ("A wug.", "is too short"),
        ("Here are sentences with wug:", "is not a sentence"),
        ("The wug \ud83e left us early.", "has broken characters"),
        ("The wug left. " * 100, "is too long"),
    ],
)
def test_an_unusable_sentence_has_its_reason(written, reason):
    with pytest.raises(Unusable, match=reason):
        sentence_with("wug", written)


@given(st.lists(st.sampled_from(["*", "**", "`", '"', "1. ", "Answer:", " ", "<b>", "&amp;", "wug", "# ", "_", "."])))
def test_no_markup_is_ever_left(pieces):
    with suppress(Unusable):
        assert not marks(usable("".join(pieces), "wug"))


def test_pruning_drops_from_the_most_alike_pair():
    angles = np.radians([0, 10, 60, 75, 100])
    cosines = np.cos(angles[:, None] - angles).round(4)
    assert pruned(cosines, 3) == [0, 2, 4]
    assert pruned(cosines, 3, protected=[1, 3]) == [1, 3, 4]


@pytest.mark.parametrize(
    "text", ["Answering at 9:15, she wugged.", "Questions at 10:30 left a wug.", "Wug 2**8 in a List<T>."]
)
def test_what_only_looks_like_markup_is_never_cut_out(text):
    assert plain(text, "wug") == text
