"""The embedded model, offline: a tiny model with random weights goes through the real converter and llama.cpp."""

import asyncio
import json
import re
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from types import SimpleNamespace

import gguf
import httpx
import huggingface_hub.constants
import ml_dtypes
import numpy as np
import psutil
import pytest
from safetensors.numpy import save_file
from tokenizers import Tokenizer, models, pre_tokenizers, trainers

from copilot.errors import ModelError
from copilot.models import Budget, Models, Request, convert, weights
from copilot.models.installed import installed_server
from copilot.settings import Settings
from tests.support.command import is_gone, run, until

TEMPLATE = "{% for m in messages %}<|im_start|>{{ m.role }}\n{{ m.content }}<|im_end|>\n{% endfor %}{% if add_generation_prompt %}<|im_start|>assistant\n{% endif %}"  # noqa: E501
SCHEMA = {"type": "object", "properties": {"pick": {"enum": ["up", "down"]}}, "required": ["pick"]}
RULES = "Follow these rules with care. " * 25
DATED = '{{ strftime_now("%d %B %Y") }}' + TEMPLATE
DAYS = ("WEST+12", "EAST-12")  # time zones whose dates always differ


def write_model(folder, kind="llama", template=TEMPLATE):
    tokenizer = Tokenizer(models.BPE())
    first = {"llama": pre_tokenizers.Digits(individual_digits=True), "smollm3": pre_tokenizers.Split(" ", "isolated")}
    steps = [first[kind], pre_tokenizers.ByteLevel(add_prefix_space=False)]
    tokenizer.pre_tokenizer = pre_tokenizers.Sequence(steps)
    specials, alphabet = ["<|endoftext|>", "<|im_start|>", "<|im_end|>"], pre_tokenizers.ByteLevel.alphabet()
    trainer = trainers.BpeTrainer(special_tokens=specials, initial_alphabet=alphabet, show_progress=False)
    tokenizer.train_from_iterator([RULES], trainer)
    tokenizer.save(str(folder / "tokenizer.json"))
    (folder / "tokenizer_config.json").write_text(json.dumps({"chat_template": template}))
    config = {"model_type": kind, "hidden_size": 64, "intermediate_size": 64, "num_hidden_layers": 1}
    config |= {"num_attention_heads": 2, "num_key_value_heads": 2, "max_position_embeddings": 2048}
    config |= {"rms_norm_eps": 1e-5, "rope_theta": 10_000, "bos_token_id": 1, "eos_token_id": 2}
    (folder / "config.json").write_text(json.dumps(config))
    matrices = [f"self_attn.{x}_proj" for x in "qkvo"] + [f"mlp.{x}_proj" for x in ("gate", "up", "down")]
    shapes = {"embed_tokens": (tokenizer.get_vocab_size(), 64), "norm": (64,)}
    shapes |= {f"layers.0.{name}": (64, 64) for name in matrices}
    shapes |= {f"layers.0.{name}_layernorm": (64,) for name in ("input", "post_attention")}
    random = np.random.default_rng(0)
    tensors = {f"model.{k}.weight": random.normal(size=v).astype(ml_dtypes.bfloat16) for k, v in shapes.items()}
    tensors["model.layers.0.self_attn.q_proj.weight"][:] = np.arange(64)[:, None]
    save_file(tensors, folder / "model.safetensors")
    return folder


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    return write_model(tmp_path_factory.mktemp("tiny"))


@pytest.fixture(scope="module")
def smollm3(tmp_path_factory):
    return write_model(tmp_path_factory.mktemp("smollm3"), "smollm3", DATED)


@pytest.fixture(scope="module")
def tiny(source):
    convert.convert(source, "some/tiny", source.parent / "tiny.gguf")
    return source.parent / "tiny.gguf"


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    monkeypatch.setenv("FINCOPILOT_LLAMA_SERVER", "none")
    for name in ("HF_ASSETS_CACHE", "HF_HUB_CACHE"):
        monkeypatch.setenv(name, str(tmp_path / name))
        monkeypatch.setattr(huggingface_hub.constants, name, str(tmp_path / name))
    return tmp_path


@pytest.fixture
def hub(smollm3, cache, monkeypatch):
    """Only the fallback can be downloaded. Gives the repositories that were asked for."""
    asked = []

    def listing(repo):
        asked.append(repo)
        if repo != weights.FALLBACK:
            raise weights.Unavailable(repo)
        return [file.name for file in smollm3.iterdir()]

    monkeypatch.setattr(weights, "_listing", listing)
    monkeypatch.setattr(huggingface_hub, "hf_hub_download", lambda repo, name, **_: smollm3 / name)
    monkeypatch.setattr(huggingface_hub, "get_hf_file_metadata", lambda url, **_: SimpleNamespace(size=30_000_000))
    return asked


@pytest.fixture
def start():
    started = []
    yield lambda model: started.append(Models(Settings(model=model))) or started[-1]
    for each in started:
        each.close()


def servers(parent=None):
    children = psutil.Process(parent).children()
    return [c for c in children if c.status() != psutil.STATUS_ZOMBIE and "copilot.models.server" in c.cmdline()]


async def pick(chosen):
    """How many tokens of the prompt the server did not have to read."""
    model = await chosen.worker()
    request = Request("agent", [("system", RULES), ("user", "Which?")], SCHEMA, 40)
    completion = await model._backend.complete(request, 40, None)
    assert json.loads(completion.text)["pick"] in ("up", "down")
    assert "\n" not in completion.text
    return completion.cached_tokens


async def spared(chosen):
    """The same, whatever the reply: random weights may never close their JSON."""
    request = Request("agent", [("system", RULES), ("user", "Which?")], SCHEMA, 5)
    return (await (await chosen.worker())._backend.complete(request, 5, None)).cached_tokens


def test_conversion_pairs_the_halves_of_each_rotary_head(tiny):
    tensor = next(tensor for tensor in gguf.GGUFReader(tiny).tensors if tensor.name == "blk.0.attn_q.weight")
    rows = gguf.dequantize(tensor.data, tensor.tensor_type)[:, 0].round().tolist()
    assert (rows[:4], rows[32:36]) == ([0, 16, 1, 17], [32, 48, 33, 49])


def test_without_the_default_the_fallback_is_converted_once_and_the_user_is_told(hub):
    first, second = [], []
    with ThreadPoolExecutor(2) as pool:
        (file,) = set(pool.map(weights.obtain, ["", ""], [first.append] * 2))
    assert sum("Converting" in notice for notice in first) == 1
    assert any("Downloading" in notice and "0.03 GB" in notice for notice in first)

    hub.clear()
    assert weights.obtain("", second.append) == file
    assert hub == []
    assert "could not be downloaded" in second[0]
    assert weights.FALLBACK in second[0]


@pytest.fixture
def smollm2(tiny):
    """As an earlier release left it, after it had failed to get the default."""
    file = weights.assets_folder() / "gguf-1/HuggingFaceTB/SmolLM2-1.7B-Instruct-Q8_0.gguf"
    file.parent.mkdir(parents=True)
    (weights.assets_folder() / "default-unavailable").touch()
    return shutil.copy(tiny, file)


def test_whoever_has_smollm2_gets_smollm3_and_can_still_name_the_other(hub, smollm2):
    file = weights.obtain("", print)
    stored = {tensor.name: tensor.tensor_type.name for tensor in gguf.GGUFReader(file).tensors}
    assert file.name == "SmolLM3-3B-Q4_0.gguf" and weights.on_disk("") == file
    assert (stored["blk.0.attn_q.weight"], stored["token_embd.weight"]) == ("Q4_0", "Q8_0")
    assert weights.obtain("HuggingFaceTB/SmolLM2-1.7B-Instruct", print) == smollm2


def test_smollm2_stands_in_with_a_notice_while_smollm3_cannot_be_had(hub, smollm2, monkeypatch):
    def refuse(repo):
        hub.append(repo)
        raise weights.Unavailable(f"{repo} could not be downloaded.")

    monkeypatch.setattr(weights, "_listing", refuse)
    for _ in range(2):
        notices = []
        assert weights.obtain("", notices.append) == smollm2
        assert "SmolLM3-3B could not be downloaded" in notices[-1] and "SmolLM2" in notices[-1]
    assert hub == [weights.FALLBACK]


def test_an_interrupted_conversion_leaves_no_model_behind(hub, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(gguf, "quantize", lambda *_: sys.exit())
        with pytest.raises(SystemExit):
            weights.obtain("", print)
    assert weights.on_disk("") is None
    assert weights.obtain("", print).stat().st_size > 30_000


@pytest.fixture
def snapshot(cache):
    repo = cache / "HF_HUB_CACHE" / "models--some--repo"
    snapshot = repo / "snapshots" / ("a" * 40)
    snapshot.mkdir(parents=True)
    (repo / "refs").mkdir()
    (repo / "refs" / "main").write_text(snapshot.name)
    return snapshot


async def test_downloaded_safetensors_are_converted_without_the_network(source, snapshot, start):
    shutil.copytree(source, snapshot, dirs_exist_ok=True)
    assert (await start("local:some/repo").worker()).name == "repo-Q8_0"


def test_a_downloaded_repository_is_used_without_the_network(tiny, snapshot, hub):
    for name in ("a-F16.gguf", "a-Q4_K_M.gguf", "a-mmproj-Q4_K_M.gguf"):
        shutil.copy(tiny, snapshot / name)
    assert weights.obtain("some/repo", print).name == "a-Q4_K_M.gguf"
    assert weights.obtain("some/repo/a-F16.gguf", print).name == "a-F16.gguf"
    assert hub == []


async def test_the_model_runs_quietly_once_restarts_if_it_dies_and_stops_on_close(tiny, start, capfd):
    chosen, budget = start(f"local:{tiny}"), Budget(max_cost=0)
    planner, worker = await asyncio.gather(chosen.planner(), chosen.worker())
    request = Request("agent", [("user", "Which?")], SCHEMA, 40)
    assert (await worker.reply(request, dict, budget=budget))["pick"] in ("up", "down")
    assert (planner, worker.profile.name, worker.profile.context_tokens) == (worker, "small", 2048)
    assert budget.usage.cost_usd == 0.0

    (server,) = servers()
    server.kill()
    with pytest.raises(ModelError, match="embedded model cannot be reached"):
        await worker.reply(request, dict, budget=budget)
    await pick(chosen)
    chosen.close()
    assert servers() == []
    assert capfd.readouterr() == ("", "")


async def test_instructions_read_in_one_run_are_not_read_again_in_the_next(tiny, start, cache):
    await pick(start(f"local:{tiny}"))
    (state,) = cache.rglob("*.state")
    written = state.stat().st_ino
    assert await pick(start(f"local:{tiny}")) > 150
    assert state.stat().st_ino == written

    state.write_bytes(state.read_bytes()[:2000])
    assert await pick(start(f"local:{tiny}")) == 0
    assert not state.exists()


async def test_what_smollm3_has_read_is_still_of_use_on_another_day(smollm3, start, cache, monkeypatch):
    convert.convert(smollm3, "some/tiny", cache / "tiny.gguf")
    for day in DAYS:
        monkeypatch.setenv("TZ", day)
        assert await spared(start(f"local:{cache / 'tiny.gguf'}")) > 150
    assert len(list(cache.rglob("*.state"))) == 1


async def test_a_template_with_the_date_in_it_is_never_given_another_day_s_state(start, cache, monkeypatch):
    convert.convert(write_model(cache, template=DATED), "some/tiny", cache / "dated.gguf")
    for day in (*DAYS, DAYS[-1]):
        monkeypatch.setenv("TZ", day)
        assert await spared(start(f"local:{cache / 'dated.gguf'}")) > 150
    assert len(list(cache.rglob("*.state"))) == 2


@pytest.fixture
def llama_server(monkeypatch):
    if not (program := shutil.which("llama-server")):
        pytest.skip("needs llama-server, such as conda-forge's llama.cpp")
    monkeypatch.setenv("FINCOPILOT_LLAMA_SERVER", program)
    return program


@pytest.mark.parametrize(
    ("features", "device", "used"),
    [
        ("SSE3 = 1", "BLAS: MKL", False),
        ("SSE3 = 1", "Vulkan0: Radeon", True),
        ("SSE3 = 1 | AVX2 = 1", "BLAS: MKL", True),
        ("NEON = 1", "BLAS: Accelerate", True),
    ],
)
def test_a_server_on_the_path_is_passed_over_if_it_has_neither_avx2_nor_a_gpu(
    tmp_path, monkeypatch, features, device, used
):
    program = tmp_path / "llama-server"
    program.write_text(
        f'#!/bin/sh\nif [ "$1" = --list-devices ]; then echo "  {device} (8 MiB, 8 MiB free)"\n'
        f'else echo "system_info: n_threads = 2 | CPU : {features} |" >&2; exit 1; fi\n'
    )
    program.chmod(0o700)
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.delenv("FINCOPILOT_LLAMA_SERVER")
    assert installed_server() == (program if used else None)
    monkeypatch.setenv("FINCOPILOT_LLAMA_SERVER", "llama-server")
    assert installed_server() == program


async def test_an_installed_server_is_used_behind_the_key_keeps_its_prefix_and_ends_on_close(tiny, start, llama_server):
    chosen = start(f"local:{tiny}")
    assert await spared(chosen) > 150
    [server] = servers()[0].children()
    port = server.cmdline()[server.cmdline().index("--port") + 1]
    assert server.cmdline()[0] == llama_server and server.environ()["LLAMA_API_KEY"] not in server.cmdline()
    assert httpx.post(f"http://127.0.0.1:{port}/completion", json={"prompt": "A"}, trust_env=False).status_code == 401
    chosen.close()
    assert until(lambda: is_gone(server), 30)
    assert await spared(start(f"local:{tiny}")) > 150


async def test_the_bundled_one_stands_in_for_an_installed_server_that_fails(tiny, monkeypatch):
    monkeypatch.setenv("FINCOPILOT_LLAMA_SERVER", "false")
    notices = []
    with closing(Models(Settings(model=f"local:{tiny}"), notice=notices.append)) as chosen:
        await pick(chosen)
    assert "the bundled llama.cpp is used" in notices[0]


def test_the_warm_engine_keeps_one_model_for_all_its_commands(tiny, indexed_home):
    def model_after(*flags):
        run("ask", "Why?", "--model", f"local:{tiny}", "--sample", "--max-tokens", 1, "--keep-warm", 60, *flags)
        return servers(run("engine", "status", "--json").json["pid"])

    try:
        [server] = model_after()
        assert model_after("--as-of", "2024-01-01") == [server]
    finally:
        run("engine", "stop")
    assert until(lambda: is_gone(server), 30)


def test_the_model_ends_when_its_parent_is_killed(tiny):
    code = (
        "import sys; from copilot.models.embedded import Embedded;"
        "child = Embedded(sys.argv[1], None); print(child.wait(print), flush=True); input()"
    )
    with subprocess.Popen([sys.executable, "-c", code, tiny], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as parent:
        assert parent.stdout.readline().startswith(b"http://127.0.0.1:")
        (server,) = servers(parent.pid)
        parent.kill()
    _, alive = psutil.wait_procs([server], timeout=10)
    assert all(process.status() == psutil.STATUS_ZOMBIE for process in alive)


@pytest.mark.parametrize(
    ("content", "words"),
    [(None, "no model file"), (b"<html>", "not a GGUF model"), (b"GGUF\x03\0\0\0", "cannot load")],
)
async def test_a_bad_model_file_is_named(start, tmp_path, content, words):
    if content:
        (tmp_path / "bad.gguf").write_bytes(content)
    with pytest.raises(ModelError, match=words):
        await start(f"local:{tmp_path / 'bad.gguf'}").worker()
    assert servers() == []


async def test_with_no_network_and_nothing_downloaded_the_other_ways_are_named(start):
    with pytest.raises(ModelError, match=r"could not be downloaded.*local:FILE\.gguf.*--base-url"):
        await start(None).worker()


@pytest.mark.parametrize("chosen", ["", "a-key-of-my-own"])
def test_the_standing_server_answers_only_with_its_key_and_prints_one_that_it_made(chosen, tiny, monkeypatch):
    monkeypatch.setenv("FINCOPILOT_API_KEY", chosen)
    with subprocess.Popen([sys.executable, "-m", "copilot.models.server", tiny], stderr=subprocess.PIPE) as server:
        try:
            said = ""
            while "--base-url" not in said:
                said += server.stderr.readline().decode() or pytest.fail(said)
            key = chosen or re.search(r"FINCOPILOT_API_KEY=(\w{32})", said)[1]
            assert not chosen or chosen not in said
            body = {"messages": [{"role": "user", "content": "Which?"}], "max_tokens": 1, "grammar": 'root ::= "a"'}
            for headers, status in (({}, 401), ({"Authorization": f"Bearer {key}"}, 200)):
                reply = httpx.post(f"{said.split()[-1]}/chat/completions", json=body, headers=headers, trust_env=False)
                assert reply.status_code == status
        finally:
            server.kill()
