"""Reaching Dask workers: those of a scheduler that is running, or new ones on this machine."""

import logging
import os
import subprocess
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager
from dataclasses import dataclass
from importlib.util import find_spec
from typing import TYPE_CHECKING

from astray.backends.base import GO_ON
from astray.errors import AstrayError, UsageError, missing_extra
from astray.options.run import RunOptions, WorkerOptions

if TYPE_CHECKING:
    from distributed import Client, Scheduler, Security

CONNECT_SECONDS = 10
WAIT_SECONDS = 60
_LOOPBACK = "127.0.0.1"
_THREADS = ("OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS")
_WORKER_OPTIONS = (
    f"--protocol tls --host {_LOOPBACK} --dashboard-address {_LOOPBACK}:0 --no-dashboard --no-nanny "
    "--nthreads 1 --memory-limit 0 --death-timeout 120 --preload astray.cluster.worker"
)
_WORKER_CONFIG = {
    "DASK_LOGGING__DISTRIBUTED": "critical",
    "DASK_DISTRIBUTED__WORKER__PROFILE__ENABLED": "False",
    "DASK_DISTRIBUTED__WORKER__HTTP__ROUTES": "[]",
}

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Cluster:
    client: "Client"
    patience: float = 0
    """How many seconds a scheduler of the user's may be without workers."""
    processes: Sequence[subprocess.Popen[bytes]] = ()
    """The workers, if they are ours."""

    def workers(self) -> set[str]:
        """Return the workers' addresses, after waiting until there is one."""
        deadline = time.monotonic() + self.patience
        if not (found := self._present()) and not self.processes:
            log.warning("The scheduler has no workers. Waiting up to %g s for one.", self.patience)
        while not found:
            if self.processes and all(process.poll() is not None for process in self.processes):
                raise AstrayError(f"Every worker has died. If memory ran out, use fewer --workers. {GO_ON}")
            if not self.processes and time.monotonic() > deadline:
                raise AstrayError(
                    f"The scheduler had no workers for {self.patience:g} s. "
                    f"Start some with `dask worker ADDRESS`, or wait longer with --timeout. {GO_ON}"
                )
            time.sleep(0.1)
            found = self._present()
        return found

    def _present(self) -> set[str]:
        with self.reaching():
            return set(self.client.nthreads())

    @contextmanager
    def reaching(self) -> Iterator[None]:
        """Dask has many errors for a scheduler that is gone."""
        try:
            yield
        except Exception as error:
            broken = isinstance(error, OSError) and not isinstance(error, TimeoutError)
            if broken or self.client.status != "running":
                raise AstrayError(f"Lost the Dask scheduler. Check that it is up. {GO_ON}") from error
            raise


def cluster_for(options: RunOptions, uses_gpus: bool) -> AbstractContextManager[Cluster]:
    """Check the options at once, and start or connect on entry."""
    asked = list(options.given(WorkerOptions))
    if len(asked) > 1:
        raise UsageError("--workers starts workers here, and --cluster uses a scheduler's. Give only one.")
    if not find_spec("distributed"):
        raise missing_extra(f"--{asked[0]}", "cluster")
    if options.workers and not find_spec("cryptography"):
        raise missing_extra("--workers", "cluster")
    if options.workers:
        return local(options.workers, _gpus() if uses_gpus else [])
    return existing(str(options.cluster), options.timeout or WAIT_SECONDS)


def _gpus() -> list[str]:
    """List the GPUs as CUDA_VISIBLE_DEVICES names them."""
    if not find_spec("torch"):
        raise missing_extra("An hf: model", "local")
    import torch

    count = torch.cuda.device_count() if torch.cuda.is_available() else 0
    visible = os.environ.get("CUDA_VISIBLE_DEVICES")
    return [name.strip() for name in visible.split(",")][:count] if visible else list(map(str, range(count)))


@contextmanager
def existing(address: str, patience: float) -> Iterator[Cluster]:
    from distributed import Client
    from distributed.comm.addressing import get_address_host_port

    try:
        if not 0 < get_address_host_port(address, strict=False)[1] < 2**16:
            raise ValueError(address)
    except (ValueError, NotImplementedError):
        raise UsageError("--cluster takes a Dask scheduler's address, such as tcp://node1:8786.") from None
    try:
        client = Client(address, timeout=min(CONNECT_SECONDS, patience), set_as_default=False)
    except (OSError, TypeError) as error:  # TypeError: tls:// with no certificates in Dask's configuration.
        raise AstrayError(
            f"Cannot reach a Dask scheduler at {address} ({error}). "
            "Check the address, or start one with `dask scheduler`."
        ) from None
    with client:
        yield Cluster(client, patience)


@contextmanager
def local(count: int, gpus: Sequence[str]) -> Iterator[Cluster]:
    """Start a cluster that serves only this process, since whoever reaches a Dask port can run code through it.

    Every connection needs a certificate that is made for this run. Workers are plain subprocesses,
    because those of a LocalCluster would run the user's script again.
    """
    import dask.config
    from dask.system import CPU_COUNT
    from distributed import Client, LocalCluster, Security

    if 0 < len(gpus) < count:
        log.warning("There are more workers (%d) than GPUs (%d), so some share one.", count, len(gpus))
    security = Security.temporary()
    with ExitStack() as stack:
        stack.enter_context(dask.config.set({"distributed.scheduler.http.routes": []}))
        scheduler = LocalCluster(
            n_workers=0,
            host=_LOOPBACK,
            security=security,
            silence_logs=logging.CRITICAL,
            scheduler_kwargs={"dashboard": False, "dashboard_address": f"{_LOOPBACK}:0"},
        )
        address = stack.enter_context(scheduler).scheduler_address
        # Dask opens an HTTP port even with no dashboard, and asks no certificate there.
        scheduler.sync(_close_http, scheduler.scheduler)
        client = stack.enter_context(Client(address, security=security, set_as_default=False))
        environments = [_credentials(security) | own for own in shares(count, CPU_COUNT, gpus)]
        processes = [_start(address, environment, stack.callback) for environment in environments]
        yield Cluster(client, processes=processes)


async def _close_http(scheduler: "Scheduler") -> None:
    scheduler.http_server.stop()


def _credentials(security: "Security") -> dict[str, str]:
    """Put a worker's certificate and key in its environment, since other users can read a command line."""
    tls = security.get_tls_config_for_role("worker")
    return {
        "DASK_DISTRIBUTED__COMM__REQUIRE_ENCRYPTION": "True",
        "DASK_DISTRIBUTED__COMM__TLS__CA_FILE": tls["ca_file"],
        "DASK_DISTRIBUTED__COMM__TLS__WORKER__CERT": tls["cert"],
        "DASK_DISTRIBUTED__COMM__TLS__WORKER__KEY": tls["key"],
    }


def shares(count: int, cores: int, gpus: Sequence[str]) -> Iterator[dict[str, str]]:
    """Yield the environment that gives each worker its part of the machine."""
    threads = max(1, cores // count)
    if (most := os.environ.get(_THREADS[0], "")).isdecimal():
        threads = min(threads, int(most) or threads)
    each = max(1, len(gpus) // count)
    for place in range(count):
        own = dict.fromkeys(_THREADS, str(threads))
        if gpus:
            first = place * each % len(gpus)
            own["CUDA_VISIBLE_DEVICES"] = ",".join(gpus[first : first + each])
        yield own


def _start(
    address: str, own: dict[str, str], at_exit: Callable[[Callable[[], object]], object]
) -> subprocess.Popen[bytes]:
    """Start a worker that Ctrl-C does not reach. If we are killed, it ends with its scheduler."""
    process = subprocess.Popen(
        [sys.executable, "-P", "-m", "distributed.cli.dask_worker", address, *_WORKER_OPTIONS.split()],
        env=os.environ | _WORKER_CONFIG | own | {"PYTHONPATH": os.pathsep.join(sys.path)},
        stdin=subprocess.DEVNULL,
        stdout=subprocess.DEVNULL,
        start_new_session=True,
    )
    at_exit(process.wait)
    at_exit(process.kill)
    return process
