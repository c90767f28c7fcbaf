"""Outputs that were made elsewhere, which a report treats as the results of an experiment."""

from astray.experiments.base import Experiment
from astray.experiments.factors import FactorSet


class Graded(Experiment):
    """This stands for outputs that were made elsewhere, which a report treats as the results of an experiment."""

    name = "grade"
    rank = 1000
    size = None
    at_forks = False
    asks_model = False
    Factors = FactorSet
