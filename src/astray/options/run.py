"""These are the options of `measure`, `run` and `generate`. Each experiment declares its own factors."""

import os
import re
from collections.abc import Collection, Mapping, Sequence
from contextvars import ContextVar
from pathlib import Path
from typing import Any, NamedTuple, Self

from astray.errors import UsageError
from astray.models.agent import AGENTS, Agent
from astray.options.declaring import (
    Amount,
    Between,
    Count,
    Counts,
    File,
    Name,
    Names,
    Number,
    Option,
    Options,
    Whole,
    one_of,
    path,
)
from astray.options.extra_body import checked_body
from astray.task.heuristics import BASE, HEURISTICS
from astray.task.plugins import load_plugin

command_line: ContextVar[Sequence[str] | None] = ContextVar("command_line", default=None)
"""The arguments of the `astray` command, which a stop at the cap repeats. It is None in a call from Python."""
DEFAULT_MAX_COST = 10.0
"""This is in dollars. The option reads as None unless it is given, because a cap that is given needs a price."""


def _price(flag: str, given: object) -> tuple[float, ...]:
    rates = given.split(",") if isinstance(given, str) else given
    if not isinstance(rates, Sequence) or len(rates) != 2:
        raise UsageError(f"{flag} takes the dollars for a million tokens in and out, such as 0.5,2.")
    return tuple(Amount(zero=True)(flag, rate) for rate in rates)


def _variable(flag: str, given: object) -> str:
    """Accept the name of an environment variable.

    Many keys are valid names too, so the name must be set or look like a variable's. The error never quotes it.
    """
    name = str(given)
    if not (
        name.isidentifier()
        and (name in os.environ or re.fullmatch(r"[A-Z0-9]{0,19}(_[A-Z0-9]{0,19})*", name))
    ):
        raise UsageError(
            f"{flag} takes the name of an environment variable, such as MY_KEY, and not the key itself. "
            "Put the key in a variable, and give its name."
        )
    return name


class ServiceOptions(Options):
    panel = "Hosted models and servers"
    base_url = Name(None, "URL", "The server's address, such as http://127.0.0.1:8000/v1.")
    key_variable = Name(
        None,
        "NAME",
        "The environment variable that holds the key. Needed for any host but the provider's.",
        _variable,
    )
    concurrency = Count(
        None, "N", "Requests in flight. Default: 8 hosted, 4 on a server, 1 for an agent.", Whole(1, 512)
    )
    per_minute = Number(None, "N", "The most requests a minute. Default: no cap.", Amount())
    patience = Option(
        600.0, "SECONDS", "Wait this long for a service that is down or busy.", Amount(zero=True)
    )
    retries = Count(
        None, "N", "Give each request just so many further attempts, in place of that.", Whole(0, 20)
    )
    timeout = Number(
        None,
        "SECONDS",
        "The longest silence of a service (default: 960), episode of an agent (600) or wait for a worker (60).",
        Amount(),
    )
    service_tier = Name(
        None,
        "NAME",
        "openai: and gemini: only. flex is slower, at half the price.",
        one_of("service tier", ["flex", "default", "priority"]),
    )
    extra_body = Name(None, "JSON", "Fields of the service's own, to add to every request.", checked_body)
    price = Option[tuple[float, ...]](
        (), "IN,OUT", "Dollars for a million tokens. Default: as listed for the model on its host.", _price
    )
    max_cost = Number(
        None,
        "DOLLARS",
        f"Stop, resumably, before the run or study has cost this much in all. Default: {DEFAULT_MAX_COST:g}.",
        Amount(),
    )


PROTOCOLS = ("score", "continue", "ask")
DECODING = ("max_tokens", "max_turns", "temperature", "repeats")
"""These options of a model are fields of every arm."""
FARTHEST = 500
SIZE, SEED = Whole(1, 1_000_000), Whole(0, 2**63 - 1)
_CUES = (
    "Cues: overlap, position, negation, negative, placebo, recency. base always runs. Default: "
    "overlap,position,negation in horizon, as in measure, and overlap,position,negative in the paper's experiments."
)
_OUT = (
    "The run folder. One that holds a run supplies the settings that are left out. "
    "Default: under runs/, named by the settings."
)
_MODELS = (
    "hf:ID[@REVISION], hf:FOLDER, 'hf:OUT/step-*' for every match; openai:, anthropic:, gemini:, "
    "llamacpp:, vllm: or ollama: and a name; ref:planner or ref:control; sim:horizon=2,heuristic=overlap; "
    "or agent:NAME from a plugin. Several are compared. LABEL=SPEC names one in reports."
)


def _condition(flag: str, name: object) -> object:
    return one_of("condition", [BASE, *HEURISTICS])(flag, name)


def _temperature(flag: str, given: object) -> float | None:
    """Accept a temperature. Zero means greedy, which is the default, and so becomes None."""
    return Between(0, 2, "0.7")(flag, given) or None


def _shard(flag: str, given: object) -> tuple[int, int] | None:
    """Accept `I/N`. The only shard of one is the whole run, and so becomes None."""
    words = "/".join(map(str, given)) if isinstance(given, tuple) else str(given)
    found = re.fullmatch(r"([0-9]{1,6})/([0-9]{1,6})", words.strip())
    if not found or not 1 <= int(found[1]) <= int(found[2]):
        raise UsageError(f"{flag} takes I/N with I from 1 to N, such as 2/8, not {words!r}.")
    return (int(found[1]), int(found[2])) if int(found[2]) > 1 else None


class PluginOptions(Options):
    panel = "Problems"
    plugins = Option[tuple[Path, ...]](
        (),
        "FILE",
        "A Python file that adds heuristics, domains or agents.",
        path,
        flag="--plugin",
        several="repeats",
    )

    @classmethod
    def parse(cls, given: Mapping[str, object], also: Collection[str] = ()) -> Self:
        """Plugins load first, because other options may name what they add."""
        plugins = cls.declared()["plugins"].value_of("plugins", given.get("plugins") or ())
        variables = [load_plugin(plugin) for plugin in plugins]
        if "plugins" in given:
            AGENTS.clear()
        AGENTS.update({name: one for own in variables for name, one in own.items() if isinstance(one, Agent)})
        return super().parse({**given, "plugins": plugins}, also)


class ProblemOptions(PluginOptions):
    n = Count(None, "N", "Problems, each with all its twins. Default: the full size.", SIZE, flag="-n")
    seed = Option(0, "S", "Decides the problems and the worked examples.", SEED)
    conditions = Names((), "A,B", _CUES, _condition, several="commas")
    cue_on = Names(
        ("wrong", "right"),
        "wrong,right",
        "horizon only. With wrong alone, a cue's pull cannot be told from disruption.",
        one_of("side", ["wrong", "right"]),
        several="commas",
    )
    distances = Counts(
        (),
        "D,D",
        "Ask horizon at these distances alone, or start episodes from them (default: 4).",
        Whole(1, FARTHEST),
        several="commas",
    )
    data = File(None, "FILE", "Word problems for gsm8k, or problems that have their distractors.", path)
    factors: Mapping[str, object] = {}
    """These are kept as they were given. Each experiment checks them against its own declaration."""

    @classmethod
    def parse(cls, given: Mapping[str, object], also: Collection[str] = ()) -> Self:
        """Check the options, and keep the factors that `also` names."""
        factors = {name: given[name] for name in also if given.get(name) is not None}
        return super().parse(given, also).replace(factors=factors)


class DataOptions(ProblemOptions):
    """These are the options of `generate`."""

    panel = "Training data"
    format = Name(
        None,
        "NAME",
        "Write training data in TRL's columns: sft, preference or prompt.",
        one_of("format", ["sft", "preference", "prompt"]),
    )
    prompt_format = Option(
        "chat",
        "NAME",
        "chat writes messages, and plain text for a base model.",
        one_of("prompt format", ["chat", "plain"]),
    )


class ModelEntry(NamedTuple):
    """One model, as the user gave it."""

    spec: str
    label: str = ""
    own: Mapping[str, Any] = {}
    """The checked options of its table."""
    held: Any = None
    """The function, or the loaded model and its tokenizer."""
    table: str = ""
    """What an error calls its table, if it has one."""
    folder: str = ""
    """The name of its run in an existing study, if it was found there."""
    has_several_efforts: bool = False


class ModelOptions(Options):
    panel = "Model"
    model = Names(("ref:planner",), "SPEC", _MODELS, several="repeats")
    protocol = Option("auto", "NAME", "score, continue or ask.", one_of("protocol", ["auto", *PROTOCOLS]))
    max_tokens = Count(
        None,
        "N",
        "The longest reply. Default: for a step, 256 for every 16 premises; 512 for a solution.",
        SIZE,
    )
    max_turns = Count(
        None,
        "N",
        "The most turns of an episode, or calls of an agent. Default: twice the number of tools.",
        SIZE,
    )
    temperature = Number(None, "T", "Sample replies at this temperature. Default: greedy.", _temperature)
    repeats = Option(1, "K", "Replies to each question. The problem stays the unit.", Whole(1, 1_000))
    reasoning_effort = Names(
        (),
        "A,B",
        "How much to think, such as none or low. Several are compared.",
        several="commas",
        study="factor",
    )
    entry = ModelEntry("")
    """Of the one model that these options are for, in a plan's variants."""

    @property
    def label(self) -> str:
        """Reports call the model of `entry` by this name."""
        return self.entry.label or self.entry.spec

    @property
    def effort(self) -> str | None:
        """This is the reasoning effort of the model of `entry`."""
        return next(iter(self.reasoning_effort), None)


class DeviceOptions(Options):
    panel = "Model"
    device = Option("auto", "NAME", "cpu, cuda, cuda:N or mps.")


class TemplateOptions(DeviceOptions):
    prompt_format = Option("auto", "NAME", "chat or plain. auto uses a chat template if there is one.")


class LocalOptions(TemplateOptions):
    dtype = Option(
        "auto",
        "NAME",
        "float32, bfloat16 or float16. auto is bfloat16 on a CUDA GPU that has it, else float32.",
    )


class WorkerOptions(Options):
    panel = "Several GPUs or machines"
    workers = Count(None, "N", "Start this many workers here, one for each GPU.", Whole(1, 256), study=None)
    cluster = Name(None, "ADDRESS", "Use a Dask scheduler's workers, such as tcp://node1:8786.", study=None)


class RequirementOptions(Options):
    panel = "Output"
    require_horizon = Number(
        None,
        "N",
        "Exit with 1 unless the interval of every horizon starts at N or beyond. Unasked thinking fails.",
        Amount(),
        study=None,
    )
    require_pull = Number(
        None,
        "MAX",
        "Exit with 1 unless every cue's pull is shown to be within MAX. measure asks more trials to decide that.",
        Between(0.02, 0.5, "0.1"),
        study=None,
    )


class RunOptions(
    RequirementOptions, WorkerOptions, ServiceOptions, LocalOptions, ModelOptions, ProblemOptions
):
    panel = "Output"
    pilot = Count(
        None,
        "N",
        "Ask N trials of each remote model, estimate the cost and stop. The run reuses them.",
        SIZE,
        study=None,
    )
    shard = Option[tuple[int, int] | None](
        None, "I/N", "Ask only part I of N, from 1. astray merge joins the parts.", _shard, study=None
    )
    out = File(None, "DIR", _OUT, path, study=None)


class MeasureOptions(RunOptions):
    """These are the options of `run`, without those that the search decides."""

    panel = "Search"
    precision = Option(
        0.2,
        "SHARE",
        "Go on until the horizon is known to within this share.",
        Between(0.05, 0.5, "0.1 for ±10%"),
    )
    like = File(
        None,
        "RUN",
        "Ask this earlier run's trials too, and compare with it in pairs. It supplies what is left out.",
        path,
        study=None,
    )
    max_distance = Option(FARTHEST, f"2-{FARTHEST}", "Ask no farther than this.", Whole(2, FARTHEST))
    conditions = Names(
        (),
        "A,B",
        "Cues to test. Default: overlap,position,negation. base finds the horizon alone.",
        _condition,
        several="commas",
    )

    @classmethod
    def declared(cls) -> dict[str, Option[Any]]:
        decided = ("n", "data", "shard", "distances", "cue_on", "max_turns")
        return {name: one for name, one in super().declared().items() if name not in decided}
