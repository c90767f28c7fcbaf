"""Real Dask workers, each a process on loopback."""

import asyncio
import json
import socket
import ssl
import sys

import psutil
import pytest
from distributed import LocalCluster, Security
from distributed.core import rpc
from own_cluster import address_of

import astray
from astray.cluster import worker
from astray.cluster.backend import ClusterBackend
from astray.cluster.connection import local, shares
from astray.runs.results import ResultLog
from astray.task.heuristics import HEURISTICS
from astray.task.plugins import Extensions, adopt

RUN = {"experiment": "stepwise", "model": "sim:bias=1,heuristic=overlap", "n": 30, "progress": False}
PLUGIN = """
import astray

def shouted(problem, forks, draw):
    names = [problem.premises[index].subject for fork in forks for index in fork.distractors]
    return problem.renamed({name: name.upper() for name in names})

def built(what):
    return [(f"{{subject}} built {what}", f"{{subject}} didn't build {what}")]

astray.register_heuristic("loud", shouted)
astray.register_domain("walls", [astray.Topic(
    "wall", "How long a wall did {subject} build?", built("a wall of {amount} meters"),
    built("{amount} meters longer than {reference}"), built("{amount} meters shorter than {reference}"),
)])
"""

pytestmark = pytest.mark.usefixtures("no_pages")


@pytest.fixture(scope="module")
def cluster():
    with local(2, []) as ours:
        ours.client.wait_for_workers(2, timeout=120)
        yield ours


@pytest.fixture
def address(cluster):
    with address_of(cluster) as address:
        yield address


@pytest.fixture
def alone(tmp_path):
    return astray.run(**RUN, out=tmp_path / "alone").to_json()


def after_results(monkeypatch, count, action):
    """Do something once, when that many results are saved."""
    append, saved = ResultLog.append, []

    def appending(self, result):
        append(self, result)
        saved.append(result)
        if len(saved) == count:
            action()

    monkeypatch.setattr(ResultLog, "append", appending)


def lines(folder):
    return sorted((folder / "results.jsonl").read_bytes().splitlines())


def test_two_workers_give_the_figures_of_one_process_and_load_once(
    cluster, address, alone, tmp_path, monkeypatch
):
    held = []

    def note_models():
        held.append(cluster.client.run(lambda: [id(one) for one in worker._opened.values()]))

    after_results(monkeypatch, 20, note_models)
    after_results(monkeypatch, 30, note_models)
    assert astray.run(**RUN, cluster=address, out=tmp_path / "spread").to_json() == alone
    assert lines(tmp_path / "spread") == lines(tmp_path / "alone")
    note_models()
    midway, at_the_end, afterwards = held
    assert [len(models) for models in midway.values()] == [1, 1]
    assert at_the_end == midway
    assert list(afterwards.values()) == [[], []]


def identity_at(address, **connection):
    """What a scheduler or a worker tells a client that connects in this way."""

    async def ask():
        async with rpc(address, connection_args=connection, timeout=0.5) as server:
            return await server.identity()

    return asyncio.run(ask())


def test_only_a_client_with_the_runs_certificate_is_served(cluster):
    without_certificate = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    with_another = Security.temporary().get_connection_args("client")["ssl_context"]
    for context in (without_certificate, with_another):
        context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
    own = cluster.client.security.get_connection_args("client")
    for address in (cluster.client.scheduler.address, min(cluster.workers())):
        assert identity_at(address, **own)["type"] in ("Scheduler", "Worker")
        with pytest.raises(OSError):  # noqa: PT011
            identity_at(address.replace("tls://", "tcp://"))
        for context in (without_certificate, with_another):
            with pytest.raises(OSError):  # noqa: PT011
                identity_at(address, ssl_context=context)


def test_the_cluster_listens_on_no_other_port_and_shows_no_key(cluster):
    workers = [psutil.Process(process.pid) for process in cluster.processes]
    scheduler = cluster.client.run_on_scheduler(lambda dask_scheduler: dask_scheduler.http_server.port)
    listening = {
        process: {one.laddr for one in process.net_connections() if one.status == psutil.CONN_LISTEN}
        for process in [psutil.Process(), *workers]
    }
    assert scheduler not in {one.port for one in listening[psutil.Process()]}
    assert {
        f"tls://{one.ip}:{one.port}" for worker in workers for one in listening[worker]
    } == cluster.workers()
    assert all("PRIVATE KEY" not in " ".join(worker.cmdline()) for worker in workers)


def test_a_worker_killed_halfway_changes_nothing(tmp_path, monkeypatch):
    run = RUN | {"model": RUN["model"] + ",wait=0.005"}
    alone, others = astray.run(**run, out=tmp_path / "alone"), set(psutil.Process().children())
    answer = ClusterBackend.answer

    def once_both_are_there(backend, *arguments):
        backend._cluster.client.wait_for_workers(2, timeout=120)
        answer(backend, *arguments)

    monkeypatch.setattr(ClusterBackend, "answer", once_both_are_there)
    after_results(monkeypatch, 10, lambda: (set(psutil.Process().children()) - others).pop().kill())
    assert astray.run(**run, workers=2, out=tmp_path / "spread").to_json() == alone.to_json()
    assert lines(tmp_path / "spread") == lines(tmp_path / "alone")
    assert set(psutil.Process().children()) == others


def test_an_interrupted_run_resumes_with_another_number_of_workers(address, alone, tmp_path, monkeypatch):
    def interrupt():
        raise KeyboardInterrupt

    after_results(monkeypatch, 10, interrupt)
    with pytest.raises(KeyboardInterrupt):
        astray.run(**RUN, cluster=address, out=tmp_path / "spread")
    assert len(lines(tmp_path / "spread")) == 10
    assert astray.run(**RUN, workers=1, out=tmp_path / "spread").to_json() == alone
    assert lines(tmp_path / "spread") == lines(tmp_path / "alone")


def test_plugins_data_and_studies_reach_the_workers(address, tmp_path):
    (tmp_path / "mine.py").write_text(PLUGIN)
    (study := tmp_path / "study.toml").write_text(
        'models = ["sim:horizon=1", "sim:rational=0.5"]\nexperiments = ["chain"]\nn = 6\n'
        'plugins = ["mine.py"]\nconditions = ["loud"]\n[factors]\ndomain = "walls"'
    )
    try:
        cells = [astray.run(study, out=tmp_path / str(bool(a)), cluster=a).cells for a in (address, None)]
    finally:
        HEURISTICS.pop("loud", None)
        adopt(Extensions({}, {}))
    assert cells[0] == cells[1]
    assert {cell["condition"] for cell in cells[0]} == {"base", "loud"}

    data = tmp_path / "problems.jsonl"
    data.write_text("\n".join(map(json.dumps, astray.generate("stepwise", n=4, seed=7))))
    for name, given in (("here", None), ("there", address)):
        astray.run(data=data, model=RUN["model"], cluster=given, out=tmp_path / name)
    assert lines(tmp_path / "there") == lines(tmp_path / "here")


def test_a_worker_with_another_astray_is_refused(address, tmp_path, monkeypatch):
    monkeypatch.setattr("astray.cluster.backend.version", lambda name: "9.9")
    with pytest.raises(astray.UsageError, match=r"Worker tls://127.0.0.1.*9\.9"):
        astray.run(**RUN, cluster=address, out=tmp_path / "run")
    assert not (tmp_path / "run").exists()


def test_a_worker_with_another_model_is_refused(address, tmp_path, monkeypatch):
    prepare = ClusterBackend.prepare

    def as_if_another_worker_had_answered_first(backend, requests):
        backend._assignment = backend._assignment._replace(identity={"simulated": "another"})
        return prepare(backend, requests)

    monkeypatch.setattr(ClusterBackend, "prepare", as_if_another_worker_had_answered_first)
    with pytest.raises(astray.UsageError, match=r"Worker tls://127.0.0.1.*simulated is .* 'another' here"):
        astray.run(**RUN, cluster=address, out=tmp_path / "run")
    assert not (tmp_path / "run").exists()


def test_a_worker_that_words_a_prompt_otherwise_is_refused(address, tmp_path, monkeypatch):
    monkeypatch.setattr("astray.task.text.posed", lambda problem, remedy: "Other words.")
    monkeypatch.setattr(ClusterBackend, "prepare", lambda *_: {})
    with pytest.raises(astray.UsageError, match="other prompts"):
        astray.run(**RUN, cluster=address, out=tmp_path / "run")


def test_a_workers_usage_error_stays_one(address):
    with pytest.raises(astray.UsageError, match="Did you mean 'horizon'"):
        astray.run(model="sim:horizn=2", cluster=address)


def test_a_scheduler_that_is_absent_or_has_no_workers():
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        with pytest.raises(astray.AstrayError, match="Cannot reach a Dask scheduler"):
            astray.run(**RUN, cluster=f"127.0.0.1:{closed.getsockname()[1]}", timeout=0.3)
    with (
        LocalCluster(n_workers=0, host="127.0.0.1", dashboard_address="127.0.0.1:0") as empty,
        pytest.raises(astray.AstrayError, match="had no workers for 2 s"),
    ):
        astray.run(**RUN, cluster=empty.scheduler_address, timeout=2)


@pytest.mark.parametrize(
    ("given", "words"),
    [
        ({"workers": 0}, "from 1 to"),
        ({"workers": 2, "cluster": "127.0.0.1:1"}, "only one"),
        ({"cluster": ""}, "scheduler's address"),
        ({"cluster": "http://127.0.0.1:1"}, "scheduler's address"),
        ({"workers": 2, "model": "openai:any"}, "--concurrency"),
    ],
)
def test_bad_options_are_refused(given, words):
    with pytest.raises(astray.UsageError, match=words):
        astray.run(**RUN | given)


def test_the_missing_extra_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "distributed", None)
    with pytest.raises(astray.UsageError, match=r"\[cluster\]"):
        astray.run(**RUN, workers=2)


def test_workers_split_cores_and_gpus(monkeypatch):
    def split(name, *arguments):
        return [own.get(name) for own in shares(*arguments)]

    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)
    assert split("OMP_NUM_THREADS", 3, 16, []) == ["5"] * 3
    assert split("OMP_NUM_THREADS", 3, 2, []) == ["1"] * 3
    assert split("CUDA_VISIBLE_DEVICES", 2, 8, ["4", "6"]) == ["4", "6"]
    assert split("CUDA_VISIBLE_DEVICES", 2, 8, list("0123")) == ["0,1", "2,3"]
    assert split("CUDA_VISIBLE_DEVICES", 3, 8, list("01")) == ["0", "1", "0"]
    monkeypatch.setenv("OMP_NUM_THREADS", "2")
    assert split("MKL_NUM_THREADS", 2, 16, []) == ["2", "2"]
