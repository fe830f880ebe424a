"""How the time to read a reply grows with its length: python -m benchmarks.reading"""

from functools import partial
from itertools import count, cycle, islice
from timeit import repeat

from tabulate import tabulate

from harness.judges.numbers import final_number
from harness.judges.options import read_choice
from harness.judges.truth import read_truth

STEPS = [
    r"First, a current of 2 A flows through the wire, which is kept at 20°C, so we can use \( U = R \cdot I \).",
    "The resistance grows with the length of the wire, and falls as its cross-section grows.",
    r"Putting in the values gives $$R = \frac{0.017 \times 650}{1.5} \approx 7.4$$ for a single strand.",
    "Option A ignores the second strand, and option G counts it twice.",
    "We still have to allow for the lamp itself, which is wired in series with both strands.",
]
LENGTHS = (750, 1_500, 3_000, 6_000, 12_000, 100_000)
_items = count()


def choice(reply: str) -> object:
    """Each item has options of its own, so nothing about them can be cached."""
    item = next(_items)
    return read_choice(reply, "ABCDEFGHIJ", [f"{item}.{n} V" for n in range(10)], "What voltage lies across the lamp?")


def main() -> None:
    readers = {
        "option, stated": (choice, "\nThe answer is (C)."),
        "option, none given": (choice, ""),
        "number": (final_number, "\nThe answer is 12."),
        "yes or no": (read_truth, "\nVerdict: yes"),
    }
    rows = []
    for length in LENGTHS:
        working = "\n".join(islice(cycle(STEPS), length // 50))[:length]
        times = [min(repeat(partial(read, working + end), number=5, repeat=5)) / 5 for read, end in readers.values()]
        rows.append([length, *(1000 * seconds for seconds in times)])
    print(tabulate(rows, ["characters", *(f"{name} (ms)" for name in readers)], floatfmt=".2f"))


if __name__ == "__main__":
    main()
