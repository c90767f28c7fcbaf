"""The kinds of model, how each is opened, and the patterns such as `hf:OUT/step-*` that name several.

To add a backend, write its model in `models/` and give it an entry in `KINDS`.
"""

import json
from collections.abc import Callable
from functools import partial
from importlib import import_module
from pathlib import Path
from types import ModuleType
from typing import Any, NamedTuple

from astray.backends.agent import AgentBackend
from astray.backends.base import Backend, LocalBackend
from astray.backends.remote import RemoteBackend
from astray.errors import UsageError, unknown
from astray.models.agent import AGENTS
from astray.models.function import open_function
from astray.models.hf import open_hf, open_loaded
from astray.models.hf.checkpoints import checkpoint_of, shipped, stated_step
from astray.models.remote.backend import Limits, Remote
from astray.models.remote.budget import Price, given_price, maker_of, price_at
from astray.models.remote.client import Connection
from astray.models.remote.endpoint import Address, check_url, shown
from astray.models.simulated.reasoner import open_sim
from astray.options.models import AGENT, FUNCTION, LOADED, is_agent
from astray.options.run import LocalOptions, RunOptions, ServiceOptions


class Kind(NamedTuple):
    open: Callable[[str, RunOptions], Backend]
    remote: bool = False
    protocol: str = "score"
    """What the probe usually finds. Only a dry run, which may not probe, relies on it."""
    rereads: bool = False
    """Whether it reads the whole prompt again for each candidate that it scores."""
    weights: bool = False
    """Whether transformers can run it in our process, so that it may use a GPU, be explained and be trained."""
    takes: tuple[str, ...] = ()
    """Those options that it takes, of the ones that only some kinds do."""
    hides: bool = True
    """Whether it may sample, or think, in ways that we neither set nor see."""
    concurrency: int = 1
    """By default, this many requests are in flight."""


def _module_of(kind: str) -> ModuleType:
    """Import the module of a remote kind, which has its `PROVIDER` and its `connect`."""
    return import_module(f"astray.models.remote.{kind}")


def _open_remote(kind: str, name: str, options: RunOptions) -> Backend:
    limits = Limits(
        options.concurrency or KINDS[kind].concurrency,
        options.per_minute,
        options.retries,
        options.max_tokens,
        options.patience,
    )
    if options.base_url is not None:
        check_url(options.base_url)
    connection = Connection(
        name,
        options.base_url,
        options.effort,
        options.timeout or Connection.timeout,
        options.key_variable,
        options.service_tier,
        json.loads(options.extra_body or "{}"),
    )
    client = _module_of(kind).connect(connection)
    check_url(client.url)
    if (price := price_of(f"{kind}:{name}", options)) is None:
        raise UsageError(
            f"The price of {name} at {shown(client.url)} is unknown, so its cost cannot be capped. Give --price IN,OUT "
            "in dollars for a million tokens, which is 0,0 if it is free."
        )
    deciding = {"reasoning_effort": options.effort, "extra_body": options.extra_body}
    return RemoteBackend(Remote(client, limits, price, {key: one for key, one in deciding.items() if one}))


def _local(options: RunOptions) -> dict[str, Any]:
    thinking = {"reasoning_effort": options.effort, "fixed_tokens": bool(options.max_tokens)}
    return options.given(LocalOptions) | thinking


_KIND_OF_MAKER = {"openai": "openai", "anthropic": "anthropic", "google": "gemini"}
_HOSTED, _WITH_TIERS = tuple(_KIND_OF_MAKER.values()), ("openai", "gemini")


def _service(kind: str, protocol: str, *, rereads: bool = False) -> dict[str, Kind]:
    takes = [name for name in ServiceOptions.declared() if name != "service_tier" or kind in _WITH_TIERS]
    return {
        kind: Kind(
            partial(_open_remote, kind),
            True,
            protocol,
            rereads,
            takes=(*takes, "reasoning_effort"),
            concurrency=8 if kind in _HOSTED else 4,
        )
    }


def _open_with_transformers(location: str, options: RunOptions) -> Backend:
    return LocalBackend(open_hf(location, **_local(options)))


def _open_reference(name: str, options: RunOptions) -> Backend:
    """Open a reference network in numpy, unless the options ask for something that only transformers does."""
    is_plain = (
        options.device in ("auto", "cpu")
        and options.dtype in ("auto", "float32")
        and options.prompt_format in ("auto", "plain")
        and options.effort is None
    )
    if is_plain:
        from astray.models.network import ReferenceNetwork

        return LocalBackend(ReferenceNetwork(shipped(name)))
    return _open_with_transformers(str(shipped(name)), options)


_TAKEN_WITH_WEIGHTS = (*LocalOptions.declared(), "reasoning_effort")

KINDS: dict[str, Kind] = {
    "hf": Kind(_open_with_transformers, weights=True, takes=_TAKEN_WITH_WEIGHTS, hides=False),
    "ref": Kind(_open_reference, weights=True, takes=_TAKEN_WITH_WEIGHTS, hides=False),
    "sim": Kind(
        lambda name, options: LocalBackend(open_sim(name, fixed_tokens=bool(options.max_tokens))), hides=False
    ),
    **_service("openai", "ask", rereads=True),
    **_service("anthropic", "ask"),
    **_service("gemini", "ask"),
    **_service("llamacpp", "score"),
    **_service("vllm", "score", rereads=True),
    **_service("ollama", "continue"),
}


def _open_agent(name: str, options: RunOptions) -> Backend:
    if (agent := options.entry.held or AGENTS.get(name)) is None:
        defined = f"The plugins define: {', '.join(AGENTS)}." if AGENTS else "Give its file with --plugin."
        raise UsageError(f"No plugin has a line such as {name} = astray.Agent(act). {defined}")
    return AgentBackend(agent, options.concurrency or 1, options.timeout)


_OBJECTS = {
    AGENT: Kind(_open_agent, protocol="ask", takes=("concurrency", "timeout")),
    FUNCTION: Kind(lambda _, options: LocalBackend(open_function(options.entry.held)), protocol="ask"),
    LOADED: Kind(
        lambda _, options: LocalBackend(open_loaded(*options.entry.held, **_local(options))),
        takes=("prompt_format", "reasoning_effort"),
        hides=False,
    ),
}


def split_spec(spec: str) -> tuple[str, str]:
    if "://" in spec:
        raise UsageError("A model is named by KIND:NAME. Give a server's address with --base-url.")
    kind, colon, name = spec.partition(":")
    if not colon or not name:
        raise UsageError(f"The model {spec!r} is not of the form KIND:NAME. {_likely_spec(spec)}")
    if kind not in KINDS | _OBJECTS:
        raise unknown("kind of model", kind, KINDS)
    return kind, name


def _likely_spec(name: str) -> str:
    """Give advice for a model's name that lacks its kind."""
    if ":" not in name and name:
        if "/" in name or Path(name).is_dir():
            return f"Try hf:{name}."
        if name in ("planner", "control"):
            return f"Try ref:{name}."
        if (found := maker_of(name)) and found[0] in _KIND_OF_MAKER:
            return f"Try {_KIND_OF_MAKER[found[0]]}:{name}."
    return f"Give one of {', '.join(f'{kind}:' for kind in KINDS)} and then a name."


def kind_of(spec: str) -> Kind:
    return (KINDS | _OBJECTS)[split_spec(spec)[0]]


def location_of(spec: str) -> str:
    """Return the hub id or folder of a model with weights."""
    kind, name = split_spec(spec)
    return str(shipped(name)) if kind == "ref" else name


def may_hide(spec: str) -> bool:
    """Whether the model may sample or think unseen. That is true too of a model that another program ran."""
    kind = (KINDS | _OBJECTS).get(spec.partition(":")[0])
    return kind is None or kind.hides


def open_backend(spec: str, options: RunOptions) -> Backend:
    return kind_of(spec).open(split_spec(spec)[1], options)


def price_of(spec: str, options: RunOptions) -> Price | None:
    if is_agent(spec):
        return None
    if not kind_of(spec).remote:
        return given_price(0, 0)
    if options.price:
        return given_price(*options.price)
    return price_at(address_of(spec, options), split_spec(spec)[1])


def address_of(spec: str, options: RunOptions) -> Address:
    """Return where the requests of a remote model go."""
    return Address(options.base_url, _module_of(split_spec(spec)[0]).PROVIDER)


def queue_of(spec: str, options: RunOptions) -> str:
    """Name what a model's requests compete for. A study asks the models of one queue one after another.

    A provider sets its limits for each model, whereas all models of a server share its memory.
    """
    if not kind_of(spec).remote:
        return "this machine"
    address = shown(address_of(spec, options).url)
    return f"{spec} at {address}" if split_spec(spec)[0] in _HOSTED else address


def thinks_by_default(spec: str) -> bool | None:
    """Return whether a remote model thinks when no effort is given, or None if its name does not tell."""
    kind, name = split_spec(spec)
    if kind not in _HOSTED:
        return None
    if _module_of(kind).thinks_by_default(name):
        return True
    maker = maker_of(name)
    return False if maker and _KIND_OF_MAKER.get(maker[0]) == kind else None


def is_pattern(spec: str) -> bool:
    """A folder whose own name holds such a sign is no pattern."""
    return spec.startswith("hf:") and any(sign in spec for sign in "*?[") and not _path(spec).exists()


def models_in(spec: str) -> list[str]:
    """The folders that a pattern matches, each training's in step order. Any other spec stands for itself."""
    if not is_pattern(spec):
        return [spec]
    path = _path(spec)
    try:
        matches = list(Path(path.anchor).glob(str(path.relative_to(path.anchor))))
    except ValueError as error:
        raise UsageError(f"{spec!r} is not a valid pattern: {error}.") from None
    # A checkpoint that is still being written is hidden.
    folders = [f"hf:{match}" for match in matches if match.is_dir() and not match.name.startswith(".")]
    if not folders:
        hint = (
            "List a hub model's revisions one by one in a study's models" if "@" in spec else "Check the path"
        )
        raise UsageError(f"The pattern {spec!r} matches no folder. {hint}.")
    return sorted(folders, key=_place)


def _path(spec: str) -> Path:
    return Path(spec.removeprefix("hf:")).expanduser()


def _place(spec: str) -> tuple[bool, str, int, str]:
    found = checkpoint_of(spec, stated_step(_path(spec)))
    return (found is None, *(found or ("", 0)), spec)
