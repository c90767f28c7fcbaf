"""Outputs that were made elsewhere, which a report treats as the results of an experiment."""

from astray.experiments.base import Experiment
from astray.experiments.factors import FactorSet


class Graded(Experiment):
    name, rank, size, at_forks, asks_model = "grade", 1000, None, False, False
    Factors = FactorSet
