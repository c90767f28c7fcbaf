"""A stand-in model for tests of everything around the model."""

import zlib
from functools import partial

from astray.backends.base import LocalBackend
from astray.experiments.arms import arms_of
from astray.experiments.base import FACTORS
from astray.options.run import RunOptions
from astray.runs.folder import open_run
from astray.runs.loop import Loop
from astray.runs.manifest import Manifest, Settings
from astray.runs.progress import progress_bar


def noise(prompt, candidate):
    return -3 - zlib.crc32((prompt.plain + candidate).encode()) / 2**32 * 3


class Scripted:
    def __init__(self, logprob=noise, stop_after=None):
        self.logprob, self.stop_after, self.calls = logprob, stop_after, []
        self.identity, self.details = {"revision": "1"}, {}

    def refusal(self, protocol):
        return None

    def prepare(self, requests):
        pass

    def score(self, requests):
        if len(self.calls) == self.stop_after:
            raise KeyboardInterrupt
        self.calls.append(requests[0].prompt.plain)
        return [[self.logprob(one.prompt, candidate) for candidate in one.candidates] for one in requests]


def arms_for(sizes, given):
    options = RunOptions.parse(given, FACTORS)
    return arms_of(sizes, options, max_tokens=options.max_tokens)


def run_scripted(folder, backend=None, experiment="stepwise", *, model="scripted", n=6, **given):
    backend = backend or Scripted()
    settings = Settings(
        model=model, identity=backend.identity, protocol="score", arms=arms_for({experiment: n}, given)
    )
    with open_run(folder, Manifest.new(settings)) as run:
        Loop(run, LocalBackend(backend), settings, partial(progress_bar, shown=False), None, None).fill()
    return folder
