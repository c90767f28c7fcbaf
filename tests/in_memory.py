"""A run without its folder, for the calibrations, which need thousands of runs.

It goes through the problems, prompts, reader, rounds and analysis of the real commands.
"""

from pathlib import Path

from astray.analysis.summary import analyse
from astray.experiments.base import Circumstances
from astray.experiments.observing import observe
from astray.experiments.trials import ask, trials_of
from astray.reporting.entries import entries
from astray.runs.manifest import Manifest, Plan, Settings
from astray.runs.planning import plan_measurement, plan_run
from astray.runs.run import SavedRun
from astray.task.heuristics import repelling


def report_of(experiment, model, protocol, **options):
    """Return what `--json` would print for the run."""
    return entries(summary_of(experiment, model, protocol, **options))


def summary_of(experiment, model, protocol, **options):
    """Run `measure` or another experiment on an open model, and analyse it."""
    options["model"] = "sim:horizon=1"  # A plan needs a model's name, which decides nothing here.
    [arm] = (plan_measurement(options) if experiment == "measure" else plan_run(experiment, options)).arms
    observations, asked, circumstances = [], 0, Circumstances()
    while asked < arm.n:
        for index in range(asked, arm.n):
            trials = trials_of(arm, index)
            for trial, reply in zip(trials, ask(model, trials, protocol), strict=True):
                observations.append(observe(index, reply, protocol, lambda trial=trial: trial.twin.problem))
        asked = arm.n
        arm = arm.extended(arm.design.propose(arm, observations, circumstances).blocks)
    plan = Plan(
        preambles=[""], repelling=repelling(arm.conditions), matched_overlap=True, trials=len(observations)
    )
    settings = Settings(model=options["model"], identity={}, protocol=protocol, arms=[arm])
    manifest = Manifest.new(settings, plans=[plan])
    return analyse([SavedRun(Path(), manifest, [observations])])
