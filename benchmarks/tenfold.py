"""The analytic queries on ten times the files, read in place."""

from benchmarks.analytic import growth as measure

__all__ = ["measure"]
