"""Judges false mutants of the catalog's identities: `python -m benchmarks.mutants [COUNT]`. None may hold.

The numeric guard cannot hide a wrong proof here, since a proof that it contradicts is an error.
"""

import sys
from collections import Counter
from itertools import islice

from derive.check.judge import judge
from tests.claims import false_mutants, true_links

if __name__ == "__main__":
    tally = Counter()
    for left, right in islice(false_mutants(true_links()), int(sys.argv[1]) if sys.argv[1:] else None):
        verdict = judge(left, right).verdict
        tally[verdict] += 1
        if verdict != "refuted":
            print(f"{verdict}: {left} == {right}")
    print(f"{tally.total()} false mutants:", ", ".join(f"{count} {verdict}" for verdict, count in tally.items()))
    sys.exit(set(tally) != {"refuted"})
