"""How often intervals cover the truth and tests raise a false alarm, in seeded simulation.

python -m benchmarks.coverage_of_intervals [DRAWS]
"""

import sys

from harness.report import Table
from harness.results.figures import as_markdown
from tests.stats.simulation import SCENARIOS, simulate

if __name__ == "__main__":
    draws = int(sys.argv[1]) if sys.argv[1:] else 2000
    rows = [[each.name, *(f"{100 * share:.1f}" for share in simulate(each, draws))] for each in SCENARIOS]
    header = ["data", "score covered", "difference covered", "false alarms"]
    print(as_markdown(Table(f"Percent of {draws} draws", header, rows)))
