"""Joining folders of one run. They are only read, and the merged folder is only added to."""

import hashlib
import logging
import shutil
from collections.abc import Iterator, Sequence
from contextlib import closing
from pathlib import Path

from astray.backends.base import Result
from astray.errors import UsageError
from astray.experiments.trials import Key, Reply
from astray.files import replacing
from astray.runs.folder import locked
from astray.runs.manifest import MANIFEST, PROBLEMS, Manifest, Plan, load_manifest
from astray.runs.problems import ProblemFile, not_intact
from astray.runs.results import ResultLog, read_results, replaces
from astray.runs.studies import lagging, load_study, require_runs_inside, save_study

_MOST_NAMED = 12

log = logging.getLogger(__name__)


def merge_folders(folders: Sequence[Path], out: Path) -> list[str]:
    """Join the shards of a run or study, and give what is still missing, in words."""
    for folder in folders:
        if folder.resolve() in out.resolve().parents:
            raise UsageError(f"{out} lies inside {folder}, which must stay as it is. Choose another --out.")
    return _merge_studies(folders, out) if any(map(load_study, folders)) else Merge(folders, out).write()


def _merge_studies(folders: Sequence[Path], out: Path) -> list[str]:
    """Every model is checked before anything is written."""
    studies = {folder: study for folder in folders if (study := load_study(folder))}
    first, study = next(iter(studies.items()))
    for folder in folders:
        if folder not in studies:
            raise UsageError(f"{first} is a study, and {folder} is not. Merge only shards of one study.")
        if studies[folder].arms != study.arms:
            raise UsageError(
                f"{first} has other experiments, sizes or factors than {folder}. Merge only shards of one study."
            )
        require_runs_inside(folder, studies[folder])
    names = list(dict.fromkeys(name for one in studies.values() for name in one.runs))
    started = {name: [one / name for one in folders if (one / name / MANIFEST).exists()] for name in names}
    merges = [Merge(parts, out / name) for name, parts in started.items() if parts]
    models = {name: record for one in studies.values() for name, record in one.models.items()}
    save_study(out, study.arms, names, models=models)
    gaps = [gap for one in merges for gap in one.write()]
    return gaps + [
        f"{run.name} is smaller than the others." if run.exists() else f"No shard has started {run.name}."
        for run in lagging(out)
    ]


class Merge:
    """A merge of folders into `out`. The constructor checks them, and nothing is written until `write`."""

    def __init__(self, folders: Sequence[Path], out: Path) -> None:
        self._out = out
        # By real path, so that a pattern which takes in the merged folder does no harm.
        known = {one.resolve(): one for one in [*([out] if (out / MANIFEST).exists() else []), *folders]}
        if out.resolve() in known:
            known[out.resolve()] = out
        self._runs = {folder: load_manifest(folder) for folder in known.values()}
        self._sources = [folder for place, folder in known.items() if place != out.resolve()]
        (first, manifest), *others = self._runs.items()
        if (out / MANIFEST).exists() and manifest.shard:
            raise UsageError(f"{out} is shard {manifest.shard}, and must stay so. Choose a new --out.")
        for folder, other in others:
            _require_same(first, manifest, folder, other)
        intact = (folder for folder in self._runs if ProblemFile(folder, self._runs[folder]).is_intact)
        if (problems := next(intact, None)) is None:
            raise not_intact(first)
        self._problems = problems
        self._held: dict[tuple[int, int], dict[Key, int | None]] = {}
        """For each arm and problem, the hash of each trial's reply, or None for a failure."""
        self._lost: dict[tuple[int, int, Key], Reply] = {}
        """The held replies that a later one may replace."""
        self._bills: set[str] = set()
        self._answers = dict.fromkeys(self._runs, 0)
        self._duplicates = self._conflicts = 0

    def write(self) -> list[str]:
        """Write the merged folder, and return what is still missing, in words."""
        with locked(self._out):
            manifest = self._set_up()
            for result in _billed(self._out, manifest):
                self._news_in(result)
            self._duplicates = self._conflicts = 0
            with closing(ResultLog(self._out)) as results:
                for folder in self._sources:
                    for result in _billed(folder, self._runs[folder]):
                        self._answers[folder] += sum(reply.error is None for reply in result.replies)
                        if news := self._news_in(result):
                            results.append(news.model_copy(update={"run": manifest.key}))
        if self._duplicates:
            log.info("Dropped %s trials that %s had already.", f"{self._duplicates:,}", self._out)
        if self._conflicts:
            log.warning(
                "%s of the dropped trials had another answer than the one kept in %s. "
                "The first counts, so the figures depend on the order of the folders.",
                f"{self._conflicts:,}",
                self._out,
            )
        return list(self._gaps(manifest))

    def _set_up(self) -> Manifest:
        # A shard that was dealt nothing has loaded no model, and has no details of it.
        fullest = max(self._runs.values(), key=lambda one: len(one.details))
        started = min(one.created for one in self._runs.values())
        new = fullest.model_copy(update={"shard": None, "created": started})
        copied = self._runs[self._problems].model_dump(include={"problems_sha256", "rounds"})
        self._runs.get(self._out, new).model_copy(update=copied).save(self._out)
        if self._problems.resolve() != self._out.resolve():
            with (self._problems / PROBLEMS).open("rb") as source, replacing(self._out / PROBLEMS) as file:
                shutil.copyfileobj(source, file)
        return load_manifest(self._out)

    def _news_in(self, result: Result) -> Result | None:
        """Return what a result adds, if anything. The first answer counts, and it replaces a lost reply."""
        replies = []
        for reply in result.replies:
            held, answer = self._held.setdefault((result.arm, result.index), {}), _answer_hash(reply)
            trial = result.arm, result.index, reply.key
            lost = self._lost.get(trial)
            if reply.key not in held or (lost and replaces(reply, lost) and answer != held[reply.key]):
                held[reply.key] = answer
                replies.append(reply)
                self._lost.pop(trial, None)
                if reply.asked_again:
                    self._lost[trial] = reply
            elif not reply.asked_again and answer != held[reply.key]:
                self._conflicts += 1
        self._duplicates += len(result.replies) - len(replies)
        # A trial that was paid for twice counts once, but both payments do.
        if not replies and (result.bill is None or result.bill in self._bills):
            return None
        if result.bill:
            self._bills.add(result.bill)
        return result.model_copy(update={"replies": replies})

    def _gaps(self, manifest: Manifest) -> Iterator[str]:
        answered = {unit: sum(one is not None for one in held.values()) for unit, held in self._held.items()}
        if not (missing := manifest.trials - sum(answered.values())):
            return
        yield f"{self._out} lacks {missing:,} of {manifest.trials:,} trials."
        shards = {folder: run.shard for folder, run in self._runs.items() if run.shard}
        # A merged folder does not record which shards went into it.
        when = "" if len(shards) == len(self._runs) else " this time"
        for count in sorted({shard.count for shard in shards.values()}):
            given = {shard.number for shard in shards.values() if shard.count == count}
            if absent := [f"{number}/{count}" for number in range(1, count + 1) if number not in given]:
                yield f"  Shards not given{when}: {_some(absent)}."
        for folder, shard in shards.items():
            if self._answers[folder] < shard.trials:
                yield f"  Shard {shard} is unfinished: {folder}."
        problems = ProblemFile(self._out, manifest)
        for place, arm in enumerate(manifest.settings.arms):
            lacking = [
                i
                for i in range(arm.n)
                if answered.get((place, i), 0) < arm.repeats * len(problems.planned(place, i))
            ]
            if lacking:
                yield f"  Problems missing in arm {place} ({arm.experiment}): {_some(lacking)}."


def _require_same(first: Path, manifest: Manifest, folder: Path, other: Manifest) -> None:
    if other.settings != manifest.settings:
        raise UsageError(
            f"{first} holds a run with other settings than {folder}: "
            f"{manifest.settings.contrast(other.settings)}. Merge only parts of one run, into a folder of their own."
        )
    same_prompts = all(map(Plan.asks_as, manifest.plans, other.plans))
    if not (same_prompts and ProblemFile(first, manifest).asks_the_same(ProblemFile(folder, other))):
        raise UsageError(
            f"{first} holds other problems or prompts than {folder}. "
            "Run every shard with the same version of astray and the same plugins."
        )


def _answer_hash(reply: Reply) -> int | None:
    if reply.error is not None:
        return None
    return hash((reply.search, reply.text, reply.finish_reason, *(reply.logprobs or ())))


def _billed(folder: Path, manifest: Manifest) -> Iterator[Result]:
    """Each line that cost something gets a name, by which a later merge knows it again."""
    for place, result in enumerate(read_results(folder, manifest)):
        if result.spent and not result.bill:
            words = f"{manifest.created} {manifest.shard} {place} {result.model_dump_json()}"
            result.bill = hashlib.sha256(words.encode()).hexdigest()[:16]
        yield result


def _some(values: Sequence[object]) -> str:
    rest = len(values) - _MOST_NAMED
    return ", ".join(map(str, values[:_MOST_NAMED])) + (f" and {rest:,} more" if rest > 0 else "")
