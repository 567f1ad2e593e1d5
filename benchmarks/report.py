"""Print figures beside their targets, and remember whether any was missed."""

import statistics

# A script's exit status after a miss. Python has 1 for a crash, and argparse 2.
MISSED = 3


def p95(samples):
    return statistics.quantiles(samples, n=20, method="inclusive")[-1]


def spread(samples):
    return f"{statistics.median(samples):,.1f} ms, p95 {p95(samples):,.1f}"


class Report:
    def __init__(self):
        self.missed = False

    @property
    def status(self):
        return MISSED if self.missed else 0

    def heading(self, text):
        print(f"\n{text}", flush=True)

    def row(self, label, figure, target=None, met=None):
        verdict = "" if target is None else f"{'met' if met else 'MISSED'}: {target}"
        self.missed |= target is not None and not met
        print(f"  {label:<34}  {figure:<44}  {verdict}".rstrip(), flush=True)
