"""Fit a device's rates to published timings, and try the fit on what it has not seen."""

from dataclasses import replace
from itertools import combinations

import numpy as np

from npu_workbench.analysis.cost.latency import Rates, estimate_latency


def predicted(row, timing):
    return estimate_latency(row.works, timing).seconds


def fitted(timing, terms, rows):
    """The timing with the rates that give the least squared relative error, none negative."""
    unknowns = [(engine, term) for engine in terms for term in terms[engine]]

    def with_rates(values):
        rates = {engine: {} for engine in terms}
        for (engine, term), value in zip(unknowns, values, strict=True):
            rates[engine][term] = float(value)
        return replace(timing, **{engine: Rates(**rates[engine]) for engine in terms})

    def shares(values):
        return np.array([predicted(row, with_rates(values)) / row.seconds for row in rows])

    # The estimate is linear in the rates, so each column is what one cycle of a term adds.
    given = shares(np.zeros(len(unknowns)))
    columns = np.array([shares(unit) - given for unit in np.eye(len(unknowns))]).T
    return with_rates(_least_squares_not_negative(columns, 1 - given))


def misses_left_out(timing, study):
    """Each row, with its relative miss under a fit to the other networks."""
    for network in dict.fromkeys(row.network for row in study.rows):
        blind = fitted(timing, study.terms, [row for row in study.rows if row.network != network])
        for row in study.rows:
            if row.network == network:
                yield row, predicted(row, blind) / row.seconds - 1


def _least_squares_not_negative(columns, wanted):
    """The best solution is the plain one on some subset of the columns, and they are few."""
    count, solutions = columns.shape[1], []
    for size in range(1, count + 1):
        for subset in map(list, combinations(range(count), size)):
            solution = np.zeros(count)
            solution[subset] = np.linalg.lstsq(columns[:, subset], wanted)[0]
            solutions.append(solution)
    allowed = (solution for solution in solutions if (solution >= 0).all())
    return min(allowed, key=lambda solution: np.square(columns @ solution - wanted).sum())
