"""Opening a model: its identity, and one clear message for each thing that can be wrong."""

import json
import shutil
import socket
import subprocess
import sys
import threading
from hashlib import sha1
from http.server import BaseHTTPRequestHandler, HTTPServer
from types import SimpleNamespace

import peft
import pytest
from huggingface_hub import constants
from safetensors.torch import load_file, save_file
from tiny_models import CORPUS, save_tiny_model
from transformers import AutoModelForCausalLM

from astray.errors import AstrayError, UsageError, install_line
from astray.models import hf
from astray.models.base import Prompt, ScoreRequest
from astray.models.hf import open_hf
from astray.models.hf.source import Source, locate

REQUEST = ScoreRequest(Prompt(CORPUS, "Who has apples?", "So,"), (" Judy has", " Zoe has"))
COMMIT = "1234567890" * 4
NORM = "model.norm.weight"
LORA = "model.layers.0.self_attn.q_proj.lora_A.weight"


@pytest.fixture
def folder(tmp_path):
    return save_tiny_model(tmp_path / "model", window=256)


def edit_config(folder, **changes):
    file = folder / "config.json"
    file.write_text(json.dumps(json.loads(file.read_text()) | changes))


def edit_weights(folder, edit):
    weights = {name: tensor.clone() for name, tensor in load_file(folder / "model.safetensors").items()}
    edit(weights)
    save_file(weights, folder / "model.safetensors", {"format": "pt"})


def remove(folder, pattern):
    for file in folder.glob(pattern):
        file.unlink()


def test_importing_does_not_load_torch():
    code = "import sys, astray.models.hf; sys.exit('torch' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0


def test_missing_extra(monkeypatch):
    monkeypatch.setattr(hf, "find_spec", lambda name: None)
    with pytest.raises(UsageError, match='"local" extra'):
        open_hf("owner/name")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"device": "gpu"}, "Unknown device"),
        ({"device": "cuda:99"}, "not available.*cpu"),
        ({"dtype": "float"}, "Unknown dtype"),
        ({"prompt_format": "chatml"}, "Did you mean 'chat'"),
        ({"prompt_format": "chat"}, "no chat template.*--prompt-format plain"),
    ],
)
def test_bad_options(folder, options, message):
    remove(folder, "chat_template.*")
    with pytest.raises(UsageError, match=message):
        open_hf(str(folder), **options)


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (shutil.rmtree, "no folder"),
        (lambda f: remove(f, "*"), "no config.json"),
        (lambda f: remove(f, "*.safetensors"), "no weights"),
        (lambda f: remove(f, "tokenizer*"), "Cannot load the tokenizer"),
        (lambda f: (f / "config.json").write_text("{"), "Cannot load the config"),
        (lambda f: (f / "model.safetensors").write_text("cut"), "Cannot load the weights"),
        (lambda f: edit_config(f, model_type="bert", architectures=None), "not a causal"),
        (lambda f: edit_config(f, model_type="t5", architectures=None), "not a causal"),
        (lambda f: edit_config(f, architectures=["LlamaForSequenceClassification"]), "not a causal"),
        (lambda f: edit_config(f, model_type="novel"), "upgrade transformers"),
        (lambda f: edit_config(f, model_type="novel", auto_map={"AutoConfig": "a.B"}), "own Python code"),
        (lambda f: (f / "adapter_config.json").write_text("{}"), "holds an adapter.*merge_and_unload"),
        (lambda f: (f / "adapter_model.safetensors").write_text(""), "holds an adapter"),
        (lambda f: edit_weights(f, lambda w: w.update({LORA: w[NORM].clone()})), f"would ignore.*{LORA}"),
        (lambda f: edit_config(f, quantization_config={"quant_method": "novel"}), r"quantized.*\(novel\)"),
        (lambda f: edit_config(f, intermediate_size=48), "lacks weights"),
        (lambda f: edit_weights(f, lambda w: w.pop(NORM)), f"lacks weights.*{NORM}"),
        (lambda f: edit_weights(f, lambda w: w[NORM].fill_(float("nan"))), "not a finite number"),
    ],
)
def test_bad_folders(folder, capfd, damage, message):
    damage(folder)
    capfd.readouterr()
    with pytest.raises(UsageError, match=message) as caught:
        open_hf(str(folder)).score([REQUEST])
    assert "\n" not in str(caught.value)
    assert capfd.readouterr() == ("", "")


def test_an_unused_head_changes_no_score(folder):
    expected = open_hf(str(folder)).score([REQUEST])
    edit_weights(folder, lambda weights: weights.update({"v_head.summary.weight": weights[NORM].clone()}))
    assert open_hf(str(folder)).score([REQUEST]) == expected


def test_long_prompt_is_refused_before_the_weights_are_read(folder):
    (folder / "model.safetensors").write_text("cut")
    # The wordy prompt has more characters, but the dense one has more tokens.
    wordy, dense = (ScoreRequest(Prompt(CORPUS, user), (" Zoe",)) for user in (" apples" * 100, "~" * 200))
    backend = open_hf(str(folder))
    for refuse in (backend.prepare, backend.score):
        with pytest.raises(UsageError, match=r"window holds 256.*--shots none"):
            refuse([REQUEST, wordy, dense, REQUEST])
    with pytest.raises(UsageError, match="Cannot load the weights"):
        backend.prepare([REQUEST, wordy])


def test_a_folders_revision_follows_its_contents(folder, tmp_path):
    def revision(where=folder):
        return open_hf(str(where)).identity["revision"]

    edit_weights(folder, lambda weights: None)
    seen = [revision()]
    (folder / "trainer_state.json").write_text("{}")
    assert revision(shutil.copytree(folder, tmp_path / "copy")) == seen[0]
    edit_weights(folder, lambda weights: weights[NORM].add_(1e-3))
    seen.append(revision())
    edit_config(folder, rms_norm_eps=1e-3)
    seen.append(revision())
    (folder / "chat_template.jinja").write_text("{{ messages }}")
    assert len({*seen, revision()}) == 4


class Hub(BaseHTTPRequestHandler):
    lora = None
    """The folder that owner/lora serves."""

    def body(self):
        name, file = self.path.split("/")[2], self.path.rpartition("/")[2]
        if name == "lora":
            return (self.lora / file).read_bytes() if (self.lora / file).exists() else None
        return (
            b"{}" if name == "adapted" or (name in ("whole", "mirrored") and file == "config.json") else None
        )

    def do_GET(self):
        self.do_HEAD()
        self.wfile.write(self.body() or b"")

    def do_HEAD(self):
        name, file = self.path.split("/")[2], self.path.rpartition("/")[2]
        if body := self.body():
            self.send_response(200)
            etag = sha1(file.encode()).hexdigest()
            for header, value in {"X-Repo-Commit": COMMIT, "ETag": etag, "Content-Length": len(body)}.items():
                self.send_header(header, value)
            self.end_headers()
            return
        status, code = {
            "lora": (404, "EntryNotFound"),
            "whole": (404, "EntryNotFound"),
            "mirrored": (403, ""),
            "gated": (403, "GatedRepo"),
            "unknown": (401, "RepoNotFound"),
            "old": (404, "RevisionNotFound"),
            "gguf": (404, "EntryNotFound"),
        }[name]
        self.send_response(status)
        self.send_header("X-Error-Code", code)
        self.end_headers()

    def log_message(self, *args):
        pass


@pytest.fixture
def use_port(monkeypatch, tmp_path):
    """Points the hub client, which reads its environment only on import, at a loopback port."""

    def use(port):
        endpoint = f"http://127.0.0.1:{port}"
        template = constants.HUGGINGFACE_CO_URL_TEMPLATE.replace(constants.ENDPOINT, endpoint)
        monkeypatch.setattr(constants, "HUGGINGFACE_CO_URL_TEMPLATE", template)
        monkeypatch.setattr(constants, "ENDPOINT", endpoint)
        monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path / "cache"))
        monkeypatch.setattr(constants, "HF_HUB_OFFLINE", False)
        monkeypatch.setattr(constants, "HF_HUB_DISABLE_IMPLICIT_TOKEN", True)

    return use


@pytest.fixture
def hub(use_port):
    with HTTPServer(("127.0.0.1", 0), Hub) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        use_port(server.server_port)
        yield
        server.shutdown()


@pytest.fixture
def no_network(use_port, monkeypatch):
    monkeypatch.setattr("time.sleep", lambda seconds: pytest.fail("waited to retry the network"))
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        use_port(closed.getsockname()[1])
        yield


@pytest.mark.usefixtures("hub")
@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("owner/gated", "is gated.*hf auth login"),
        ("owner/unknown", "no model 'owner/unknown'"),
        ("owner/old@v9", "no revision 'v9'"),
        ("owner/gguf", "transformers format"),
        ("not a name", "neither a folder nor a hub id"),
        ("", "Name a model"),
    ],
)
def test_hub_refusals(name, message):
    with pytest.raises(UsageError, match=message):
        open_hf(name)


@pytest.mark.usefixtures("hub")
def test_an_adapter_beside_whole_weights_on_the_hub_is_refused_online_and_then_offline(monkeypatch):
    assert locate("owner/whole") == Source("owner/whole", COMMIT, on_hub=True)
    assert locate("owner/mirrored") == Source("owner/mirrored", COMMIT, on_hub=True)
    for offline in (False, True):
        monkeypatch.setattr(constants, "HF_HUB_OFFLINE", offline)
        with pytest.raises(UsageError, match="holds an adapter"):
            locate("owner/adapted")


@pytest.mark.usefixtures("hub")
def test_an_adapter_from_the_hub_is_applied_online_and_then_offline(folder, tmp_path, monkeypatch):
    config = peft.LoraConfig(target_modules=["v_proj"], init_lora_weights=False)
    peft.get_peft_model(AutoModelForCausalLM.from_pretrained(folder), config).save_pretrained(
        tmp_path / "lora"
    )
    monkeypatch.setattr(Hub, "lora", tmp_path / "lora")
    expected = open_hf(str(tmp_path / "lora")).score([REQUEST])
    assert expected != open_hf(str(folder)).score([REQUEST])
    for offline in (False, True):
        monkeypatch.setattr(constants, "HF_HUB_OFFLINE", offline)
        backend = open_hf("owner/lora")
        assert (backend.identity["revision"], backend.score([REQUEST])) == (COMMIT, expected)


@pytest.mark.usefixtures("no_network")
def test_no_network_uses_the_cache_or_says_so(folder, tmp_path, caplog):
    with pytest.raises(AstrayError, match=r"Cannot reach.*not in the cache") as caught:
        open_hf("owner/name")
    assert not isinstance(caught.value, UsageError)

    cached = tmp_path / "cache" / "models--owner--name"
    snapshot = shutil.copytree(folder, cached / "snapshots" / COMMIT)
    (cached / "refs").mkdir()
    (cached / "refs" / "main").write_text(COMMIT)
    backend = open_hf("owner/name")
    assert backend.identity == open_hf(f"owner/name@{COMMIT}").identity
    assert backend.identity == {"revision": COMMIT, "dtype": "float32", "prompt_format": "chat"}
    assert backend.score([REQUEST]) == open_hf(str(folder)).score([REQUEST])
    assert "using the cached copy" in caplog.text

    remove(snapshot, "*.safetensors")
    with pytest.raises(AstrayError, match="no usable weights"):
        open_hf("owner/name").prepare([REQUEST])


@pytest.mark.parametrize(
    ("origin", "wanted"),
    [
        ({"url": "file:///my%20code", "dir_info": {"editable": True}}, "--editable '/my code[local]'"),
        ({"url": "file:///a.whl", "archive_info": {}}, "'astray[local] @ file:///a.whl'"),
        (
            {"url": "https://example.org/astray", "vcs_info": {"vcs": "git", "commit_id": "abc"}},
            "'astray[local] @ git+https://example.org/astray@abc'",
        ),
    ],
)
def test_the_line_for_an_extra_installs_from_where_astray_came(origin, wanted, monkeypatch):
    installed = SimpleNamespace(read_text=lambda name: json.dumps(origin))
    monkeypatch.setattr("astray.errors.distribution", lambda name: installed)
    assert install_line("local").endswith(f"-m pip install {wanted}")
    monkeypatch.setattr("astray.errors.find_spec", lambda name: None)
    assert install_line("local") == f"uv pip install --python {sys.executable} {wanted}"
