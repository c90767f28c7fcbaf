"""The one loop of every run: ask what is missing, then let each experiment propose more from all that it has seen.

A sweep proposes all its problems at the start, and so has one round. A search has as many as it needs.
"""

import logging
from collections.abc import Collection, Iterator, Sequence
from functools import partial
from typing import TYPE_CHECKING, NamedTuple

from astray.backends.base import Backend, Batch, Result
from astray.errors import BudgetSpentError, WindowFullError
from astray.experiments.base import Arm
from astray.experiments.stages.following import proposals_for
from astray.experiments.trials import Key, trials_of
from astray.runs.calls import Call, calls_of
from astray.runs.folder import continued
from astray.runs.manifest import Settings
from astray.runs.progress import Bar
from astray.runs.protocols import require_served
from astray.runs.run import Run, TrialPlace
from astray.runs.stored_arm import StoredArm

if TYPE_CHECKING:
    from astray.runs.ledger import Ledger

log = logging.getLogger(__name__)


class _Outlook(NamedTuple):
    """This is what the progress line says of a search, as in `Proposal`."""

    status: str = ""
    later: int = 0


class Loop:
    """This asks one run. It may be paused, and then goes on in the round where it was."""

    def __init__(
        self,
        run: Run,
        backend: Backend,
        settings: Settings,
        bar: Bar,
        ledger: "Ledger | None",
        pilot: int | None,
    ) -> None:
        """The `ledger` is there if the model has a price. With `pilot`, only so many trials are asked."""
        self.run, self.backend, self.ledger, self.pilot = run, backend, ledger, pilot
        self._bar, self._wanted = bar, settings
        self._settings = continued(run.manifest.settings, settings)
        self._starts, self._outlook = [0] * len(settings.arms), _Outlook()
        self._is_round_asked = self._is_asking_again = False
        self._just_lost: set[TrialPlace] = set()
        """These were lost in the present pass over a round, which must not ask them again after a pause."""
        if settings.is_search and not run.count_asked():
            self._outlook = self._outlook_at_the_start(self._settings)

    def fill(self, *, horizon_only: bool = False) -> bool:
        """Ask the run to its end, and return False if `horizon_only` has put a part off.

        A search that the budget or the window stops keeps its answer so far.
        """
        try:
            return self._ask_in_rounds(horizon_only)
        except (BudgetSpentError, WindowFullError) as error:
            if not (self._wanted.is_search and self.run.count_answered()):
                raise
            # The stop may have come before a further arm or a finer precision was saved.
            self.run.plan(continued(self.run.manifest.settings, self._wanted))
            self.run.end("budget" if isinstance(error, BudgetSpentError) else "window")
            if isinstance(error, BudgetSpentError):
                raise
            log.warning("%s", error)
            return True

    def _ask_in_rounds(self, horizon_only: bool) -> bool:
        while True:
            try:
                if not (self._is_round_asked or self._ask_round(self._settings, self._starts, self._outlook)):
                    return True
            except WindowFullError as error:
                if not any(self._starts):
                    raise
                self._settings = self._within_the_window(self._settings, error)
                continue
            self._is_round_asked = True
            arms = self._settings.arms
            circumstances = self.run.manifest.circumstances(arms)
            proposals = proposals_for(arms, self.run.observations, circumstances)
            if not any(one.blocks for one in proposals):
                if self._settings.is_search:
                    self.run.end("settled", self.run.reasons_for_stopping())
                return True
            larger = [
                arm.extended(() if horizon_only and one.has_horizon else one.blocks)
                for arm, one in zip(arms, proposals, strict=True)
            ]
            if larger == arms:
                return False
            self._settings, self._starts = self._settings.with_arms(larger), [arm.n for arm in arms]
            self._outlook = _Outlook(
                "; ".join(one.status for one in proposals if one.status), sum(one.later for one in proposals)
            )
            self._is_round_asked = False

    def _outlook_at_the_start(self, settings: Settings) -> _Outlook:
        circumstances, later = self.run.manifest.circumstances(settings.arms), 0
        for arm in settings.arms:
            whole, _ = arm.design.typical(arm, (), "usual", circumstances)
            later += arm.repeats * sum(block.trials for block in whole.blocks[len(arm.blocks) :])
        return _Outlook("Searching for the horizon", later)

    def _ask_round(self, settings: Settings, starts: Sequence[int], outlook: _Outlook) -> bool:
        """Ask each arm's problems from its start on. Returns False if all failed, or if the pilot is complete.

        In a search, a failure or an empty reply would change all later rounds. So if there is one, the round's lost
        replies are asked once more. Refusals alone are not worth that: they are asked again when the run resumes.
        """
        calls = calls_of(settings, starts, self.run.manifest.shard)
        if not self._is_asking_again:
            self._ask_missing(settings, calls, outlook)
            self._just_lost.clear()
            self._is_asking_again = settings.is_search and bool(
                self.run.outcomes(starts) & {"failed", "empty"}
            )
        if self._is_asking_again:
            self._ask_missing(settings, calls, outlook)
            self._just_lost.clear()
            self._is_asking_again = False
        asked = self.run.count_asked()
        if self.pilot and (asked >= self.pilot or asked < self.run.manifest.trials):
            return False
        return self.run.outcomes(starts) != {"failed"}

    def _ask_missing(self, settings: Settings, calls: Sequence[Call], outlook: _Outlook) -> None:
        """The folder changes only once the model has shown that it can serve these calls."""
        run, chosen = self.run, None
        # A pilot measures cost, and a refusal shows that as well as an answer does.
        answered = run.count_answered(refusals_too=bool(self.pilot))
        if self.pilot:
            from astray.runs.pilot import pilot_trials

            chosen = pilot_trials(settings, self._batches(settings, calls), self.pilot, answered)
        calls = [call for call in calls if not self._is_done(settings, call, chosen)]
        if not calls:
            run.plan(settings)
            return

        require_served(self.backend, settings.protocol)
        batches = self._batches(settings, calls, chosen)
        run.plan(settings, self.backend.prepare(request for batch in batches for request in batch.requests()))
        total = run.manifest.trials
        if self.pilot:
            batches = self._batches(settings, calls, chosen)
            total = answered + sum(len(trials) for batch in batches for trials in batch.trials.values())
        later = 0 if self.pilot else outlook.later
        with self._bar(
            total, answered, later=later, words=partial(self._in_words, outlook.status)
        ) as advance:

            def save(result: Result) -> None:
                # The bill of a result that does not count stays open, and gets a line of its own at the end.
                if run.append(result) and self.ledger and result.bill:
                    self.ledger.mark_saved(result.bill)
                self._just_lost |= {
                    (result.arm, result.index, one.key) for one in result.replies if one.asked_again
                }
                advance(len(result.replies))

            self.backend.answer(self._batches(settings, calls, chosen), save)

    def _in_words(self, status: str) -> str:
        if cause := self.backend.waiting_for:
            status = f"Waiting for the service: {cause}"
        spending = self.ledger.in_words() if self.ledger else ""
        return ". ".join(filter(None, (spending, status)))

    def _is_done(self, settings: Settings, call: Call, chosen: Collection[TrialPlace] | None) -> bool:
        arm = settings.arms[call.arm]
        if chosen is None and not all(self.run.asked_of(arm, index) for index in call.indices):
            return False  # This spares making the trials of a problem that is new.
        return not any(self._batches(settings, [call], chosen))

    def _batches(
        self, settings: Settings, calls: Sequence[Call], chosen: Collection[TrialPlace] | None = None
    ) -> Iterator[Batch]:
        """Make the trials that these calls still lack, one call at a time, so that a large run needs little memory."""
        for call in calls:
            arm = settings.arms[call.arm]
            missing = {}
            asked_before: set[Key] = set()
            for index in call.indices:
                done = self.run.answered_of(arm, index, refusals_too=bool(self.pilot))
                every_trial = arm.trials(index) if isinstance(arm, StoredArm) else trials_of(arm, index)
                trials = [trial for trial in every_trial if trial.key not in done]
                trials = [trial for trial in trials if (call.arm, index, trial.key) not in self._just_lost]
                if chosen is not None:
                    trials = [trial for trial in trials if (call.arm, index, trial.key) in chosen]
                if trials:
                    missing[index] = trials
                    asked_before |= self.run.asked_of(arm, index) - done
            if missing:
                yield Batch(
                    call.arm,
                    settings.protocol,
                    arm.preamble(call.indices[0]),
                    missing,
                    frozenset(asked_before),
                )

    def _within_the_window(self, refused: Settings, error: WindowFullError) -> Settings:
        """Give up a round that did not fit the model's window, and cap the search below its deepest problem."""
        saved = self.run.manifest.settings
        added = [
            block
            for arm, larger in zip(saved.arms, refused.arms, strict=True)
            for block in larger.blocks[len(arm.blocks) :]
        ]
        if not added:  # The service accepted the check, and then refused a trial of a round that is saved.
            raise error
        deepest = max(block.deepest for block in added)
        fitted = max(block.deepest for arm in saved.arms for block in arm.blocks)
        window = min(deepest - 1, max(fitted, deepest * 3 // 4))
        if window < 2:
            raise error
        log.debug("The model's window is full. Asking no farther than %d.", window)
        return refused.with_arms([_capped(arm, window) for arm in saved.arms])


def _capped(arm: Arm, window: int) -> Arm:
    return arm.model_copy(update={"stopping": arm.stopping._replace(window=window)})
