import functools
import http.server
import json
import re
import threading

import pytest
import torch
from conftest import levels, load, photo, seeded, shared, train, train_options
from diffusers import DDIMScheduler, UNet2DModel
from safetensors import safe_open
from safetensors.torch import load_file, save_file

from pipeline_styldiff import load_adm
from pipeline_styldiff.diffusion import ddim
from pipeline_styldiff.models import base
from pipeline_styldiff.models.adm import from_openai
from pipeline_styldiff.models.whole_network import WholeNetwork
from pipeline_styldiff.storage import base_files
from pipeline_styldiff.storage.base_lookup import open_base


def reference(name):
    path = shared("adm", f"{name}.safetensors")
    tensors = load_file(path)
    weights = {
        key.removeprefix("state_dict."): value for key, value in tensors.items() if key.startswith("state_dict.")
    }
    return weights, tensors, {key: json.loads(v) for key, v in safe_open(path, "pt").metadata().items() if v[0] == "{"}


def openai_checkpoint(widths=(32, 64), attention=(False, True), blocks=1, sinusoid=32, classes=0):
    """Random weights under the names that guided-diffusion's constructor gives, in the order that it builds them."""
    weights, generator, time = {}, seeded(0), 4 * sinusoid

    def layer(name, *shape):
        weights[f"{name}.weight"] = torch.randn(shape, generator=generator) * 0.03 + (len(shape) == 1)
        weights[f"{name}.bias"] = torch.randn(shape[0], generator=generator) * 0.03

    def block(name, inputs, outputs, attends):
        layer(f"{name}.in_layers.0", inputs), layer(f"{name}.in_layers.2", outputs, inputs, 3, 3)
        layer(f"{name}.emb_layers.1", 2 * outputs, time)
        layer(f"{name}.out_layers.0", outputs), layer(f"{name}.out_layers.3", outputs, outputs, 3, 3)
        if inputs != outputs:
            layer(f"{name}.skip_connection", outputs, inputs, 1, 1)
        if attends:
            name = f"{name[:-1]}1"
            layer(f"{name}.norm", outputs), layer(f"{name}.qkv", 3 * outputs, outputs, 1)
            layer(f"{name}.proj_out", outputs, outputs, 1)

    (
        layer("time_embed.0", time, sinusoid),
        layer("time_embed.2", time, time),
        layer("input_blocks.0.0", widths[0], 3, 3, 3),
    )
    if classes:
        weights["label_emb.weight"] = torch.randn(classes, time, generator=generator)
    skips = [widths[0]]
    for level, width in enumerate(widths):
        for i in range(blocks + (level < len(widths) - 1)):
            block(f"input_blocks.{len(skips)}.0", skips[-1], width, attention[level] and i < blocks)
            skips.append(width)
    channels, count = widths[-1], len(skips)
    block("middle_block.0", channels, channels, True), block("middle_block.2", channels, channels, False)
    for level, width in reversed(list(enumerate(widths))):
        for i in range(blocks + 1):
            name = f"output_blocks.{count - len(skips)}"
            block(f"{name}.0", channels + skips.pop(), width, attention[level])
            channels = width
            if level and i == blocks:
                block(f"{name}.{1 + attention[level]}", width, width, False)
    layer("out.0", channels), layer("out.2", 6, channels, 3, 3)
    return weights


@pytest.mark.parametrize(
    "name", ["adm_uncond_legacy", "adm_classcond_halfmult", "adm_new_attention_order", "adm_fork_format"]
)
def test_outputs_match_the_original_code(name, tmp_path):
    weights, tensors, metadata = reference(name)
    if "config" in metadata:
        save_file(weights, tmp_path / "diffusion_pytorch_model.safetensors")
        (tmp_path / "config.json").write_text(json.dumps(metadata["config"]))
        unet = load_adm(tmp_path)
    else:
        torch.save(weights, tmp_path / "model.pt")
        new_order = metadata["flags"]["use_new_attention_order"]
        unet = load_adm(tmp_path / "model.pt", attention_head_dim=16, use_new_attention_order=new_order)
    assert type(unet) is UNet2DModel
    output = unet(tensors["input.x"], tensors["input.t"], tensors.get("input.y")).sample
    torch.testing.assert_close(output, tensors["output"], atol=1e-4, rtol=0)


def test_ddim_states_match_the_original_code():
    network = WholeNetwork(
        from_openai(reference("adm_uncond_legacy")[0], 16, False), torch.device("cpu"), torch.float32, None
    )
    wanted, grid, alpha_bars = reference("adm_ddim")[1], ddim.timestep_grid(301, 6), ddim.alpha_bars_of(DDIMScheduler())
    x = wanted["input.x"]
    for phase, steps in (("inversion", grid), ("sampling", [*grid[::-1], ddim.CLEAN])):
        for i in range(len(steps) - 1):
            x, clean = ddim.ddim_step(network, x, steps[i], steps[i + 1], alpha_bars)
            torch.testing.assert_close(x, wanted[f"{phase}.x"][i + 1], atol=1e-4, rtol=0)
            torch.testing.assert_close(clean, wanted[f"{phase}.pred_x0"][i], atol=1e-4, rtol=0)


@pytest.mark.parametrize("name", ["256x256_diffusion_uncond", "512x512_diffusion"])
def test_full_size_shapes_load_strictly(name):
    model = json.loads(shared("adm", "adm_full_size_shapes.json").read_text())[name]
    unet = from_openai({key: torch.empty(shape, device="meta") for key, shape in model["shapes"].items()}, 64, False)
    assert unet.num_parameters() == model["num_parameters"]
    assert unet.config.sample_size == model["flags"]["image_size"]


@pytest.mark.parametrize(
    ("widths", "attention", "blocks"),
    [((32,), (True,), 1), ((32, 64, 96), (True, False, True), 3), ((64, 32), (False, False), 2)],
)
def test_architecture_is_read_from_the_weights(widths, attention, blocks):
    unet = from_openai(openai_checkpoint(widths, attention, blocks), 16, False)
    assert (tuple(unet.config.block_out_channels), unet.config.layers_per_block) == (widths, blocks)
    assert tuple("Attn" in kind for kind in unet.config.down_block_types) == attention
    assert unet(torch.zeros(1, 3, 8, 8), 5).sample.shape == (1, 6, 8, 8)


def test_attention_orders():
    weights = openai_checkpoint()
    weights["middle_block.1.qkv.bias"] = torch.arange(192.0)
    keys = [from_openai(weights, 32, new).mid_block.attentions[0].to_k.bias.tolist() for new in (False, True)]
    assert keys == [[*range(32, 64), *range(128, 160)], [*range(64, 128)]]


def shapes_alone(widths, attention, blocks):
    """A full-size ImageNet checkpoint that takes no memory."""
    with torch.device("meta"):
        return openai_checkpoint(widths, attention, blocks, widths[0], classes=1000)


def test_openais_64_px_model_gets_its_own_attention_order_and_schedule(tmp_path):
    weights = shapes_alone((192, 384, 576, 768), (False, True, True, True), 3)
    assert sum(weight.numel() for weight in weights.values()) // 10**6 == 295
    weights["middle_block.1.qkv.bias"] = torch.arange(3 * 768.0)
    torch.save(weights, tmp_path / "model.pt")
    unet, scheduler, _ = open_base(str(tmp_path / "model.pt"), 64, False)
    assert unet.config.sample_size == 64
    assert unet.mid_block.attentions[0].to_k.bias.tolist() == [*range(768, 2 * 768)]
    curve = torch.cos((torch.arange(1000.0) / 1000 + 0.008) / 1.008 * torch.pi / 2) ** 2  # Nichol and Dhariwal, Eq. 17
    torch.testing.assert_close(scheduler.alphas_cumprod[:-1], curve[1:] / curve[0], atol=1e-5, rtol=0)


def test_any_other_checkpoint_gets_the_linear_schedule(tmp_path):
    torch.save(openai_checkpoint(classes=1000), tmp_path / "model.pt")
    betas = open_base(str(tmp_path / "model.pt"), 16, False)[1].betas
    torch.testing.assert_close(betas, torch.linspace(1e-4, 0.02, 1000))


def test_openais_128_px_model_is_refused_by_name(parts, tmp_path, refused):
    weights = shapes_alone((256, 256, 512, 768, 1024), (False, False, True, True, True), 2)
    torch.save(weights, tmp_path / "model.pt")
    line = refused("train", *train_options(parts, tmp_path / "style", base_model=tmp_path / "model.pt", class_label=1))
    assert "OpenAI's 128 px model" in line and "use adm-256" in line


def test_the_forks_format_on_the_hub(hub, tmp_path):
    weights = openai_checkpoint()
    right, fork = (from_openai(weights, 16, new) for new in (False, True))  # the fork stores plain thirds
    fork.save_pretrained(tmp_path / "fork")
    config = dict(
        fork.config, time_embedding_type="adm", attention_legacy_order=True, attn_norm_num_groups=None, norm_eps=1e-6
    )
    (tmp_path / "fork" / "config.json").write_text(json.dumps(config))
    hub.add_folder("user/fork", tmp_path / "fork")
    x = torch.randn(1, 3, 8, 8, generator=seeded(0))
    torch.testing.assert_close(load_adm("user/fork")(x, 9).sample, right(x, 9).sample)


class Payload:
    def __reduce__(self):
        return (pytest.fail, ("a checkpoint ran code",))


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda w: {"fc.weight": torch.zeros(2)}, "no tensor time_embed.0.weight"),
        (lambda w: {k: v for k, v in w.items() if k != "out.0.bias"}, "conv_norm_out.bias is missing"),
        (lambda w: w | {"out.0.bias": torch.zeros(7)}, "has shape (7,), not (32,)"),
        (lambda w: w | {"extra.weight": torch.zeros(7)}, "extra.weight is not part"),
        (lambda w: w | {"code": Payload()}, "Weights only load failed"),
    ],
)
def test_other_files_are_refused_by_cause(change, cause, tmp_path):
    torch.save(change(openai_checkpoint()), tmp_path / "model.pt")
    with pytest.raises(OSError, match=f"model.pt is not an ADM checkpoint.*{re.escape(cause)}"):
        load_adm(tmp_path / "model.pt")


def test_the_default_is_downloaded_and_converted_once(tmp_path, monkeypatch):
    torch.save(openai_checkpoint(), tmp_path / "256x256_diffusion_uncond.pt")
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=tmp_path)
    with http.server.HTTPServer(("127.0.0.1", 0), handler) as server:
        monkeypatch.setattr(base_files, "OPENAI_FOLDER", f"http://127.0.0.1:{server.server_port}")
        with pytest.raises(OSError, match="not in the cache"):
            load_adm(cache_dir=tmp_path / "cache", local_files_only=True)
        threading.Thread(target=server.handle_request, daemon=True).start()
        first = load_adm(cache_dir=tmp_path / "cache")
    assert base.checksums(load_adm(cache_dir=tmp_path / "cache")) == base.checksums(first)
    assert not list((tmp_path / "cache").rglob("*.pt"))


@pytest.mark.parametrize("preset", ["paper", "quick"])
def test_a_class_conditional_checkpoint_trains_saves_and_paints(preset, parts, tmp_path, refused):
    torch.save(openai_checkpoint(sinusoid=64, classes=10), tmp_path / "adm.pt")
    options = {"base_model": tmp_path / "adm.pt", "max_train_steps": 2}
    assert "--class_label" in refused("train", *train_options(parts, tmp_path / "style", preset, **options))
    pipe = load(train(parts, tmp_path / "style", preset, class_label=3, **options))
    assert pipe.style.config.class_label == 3
    assert levels(pipe(photo((32, 32))).images[0], photo((32, 32))) > 1
