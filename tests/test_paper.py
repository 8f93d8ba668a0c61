import copy

import pytest
import torch
import transformers
from conftest import levels, load, photo, seeded, tiny_unet, train, train_options
from diffusers import UNet2DModel
from PIL import ImageFilter
from torch.nn import functional as F

from pipeline_styldiff.imaging.pictures import to_picture, to_tensor
from pipeline_styldiff.imaging.tiling import at_any_size
from pipeline_styldiff.training.methods.paper import PaperMethod
from pipeline_styldiff.training.options import Run
from pipeline_styldiff.training.presets import PRESETS
from pipeline_styldiff.training.train import train_style

ALPHA = torch.cumprod(1 - torch.linspace(1e-4, 0.02, 1000), 0).tolist()


def move(unet, x, t, t_next):
    noise, after = unet(x, t).sample, ALPHA[t_next] if t_next >= 0 else 1
    clean = (x - (1 - ALPHA[t]) ** 0.5 * noise) / ALPHA[t] ** 0.5
    return after**0.5 * clean + (1 - after) ** 0.5 * noise, clean


@torch.no_grad()
def travel(unet, x, steps):
    for i in range(len(steps) - 1):
        x = move(unet, x, steps[i], steps[i + 1])[0]
    return x


def grey(x):
    return (0.299 * x[:, :1] + 0.587 * x[:, 1:2] + 0.114 * x[:, 2:]).repeat(1, 3, 1, 1)


TO_600, TO_300 = ([int(i * last / 39) for i in range(40)] for last in (600, 300))
REVERSE = [300, 240, 180, 120, 60, 0, -1]


def test_the_preset_has_the_papers_numbers():
    p = PRESETS["paper"]
    assert (p.base_model, p.projector) == ("adm-256", "openai/clip-vit-base-patch32")
    assert (p.num_content, p.num_train_epochs, p.reconstruction_passes) == (50, 5, 50)


def test_the_loop_is_a_plain_restatement_of_the_paper(parts, tmp_path, monkeypatch):
    (tmp_path / "content").mkdir()
    pictures = {name: photo((32, 32), name) for name in ("cow", "owl", "macaw")}
    for name, picture in pictures.items():
        picture.save(tmp_path / ("" if name == "macaw" else "content") / f"{name}.png")
    seen, rates, forward, step = [], [], PaperMethod.forward, torch.optim.Adam.step

    def watched(self, x, t, *rest):
        losses, x = forward(self, x, t, *rest)
        seen.append((t, sum(losses.values()).item()))
        return losses, x

    with monkeypatch.context() as patch:
        patch.setattr(PaperMethod, "forward", watched)
        patch.setattr(
            torch.optim.Adam, "step", lambda self, *a: (rates.append(self.param_groups[0]["lr"]), step(self))[1]
        )
        small = {"resolution": 32, "style_size": 32, "num_train_epochs": 3, "reconstruction_passes": 2}
        models = {"base_model": str(parts / "base"), "projector": str(parts / "clip")}
        run = Run(output_dir=tmp_path / "style", mixed_precision="no")
        pipe = train_style([tmp_path / "macaw.png"], run, "paper", tmp_path / "content", **small, **models)

    base, clip = UNet2DModel.from_pretrained(parts / "base"), transformers.CLIPModel.from_pretrained(parts / "clip")
    mean, deviation = (torch.tensor(v).view(3, 1, 1) for v in ([0.48, 0.45, 0.4], [0.26, 0.25, 0.27]))

    def embed(x):
        return F.normalize(clip.get_image_features(((x + 1) / 2 - mean) / deviation).pooler_output)

    *photos, painting = map(to_tensor, pictures.values())
    painting_content = travel(base, travel(base, grey(painting), TO_600), [*TO_600[::-1], -1])
    style_shift = (embed(painting) - embed(painting_content)).detach()
    tuned = copy.deepcopy(base)
    adam, wanted, wanted_rates = torch.optim.Adam(tuned.parameters()), [], []
    for epoch in range(3):
        adam.param_groups[0]["lr"] = 4e-6 * 1.2**epoch
        for content in [painting_content] * 2 + [grey(x) for x in photos]:
            x = travel(base, content, TO_300)
            for i in range(6):
                x, clean = move(tuned, x.detach(), REVERSE[i], REVERSE[i + 1])
                shift = embed(clean) - embed(content)
                disentanglement = (
                    10 * (shift - style_shift).abs().mean() + 1 - F.cosine_similarity(shift, style_shift)[0]
                )
                loss = (clean - painting).abs().mean() if content is painting_content else disentanglement
                adam.zero_grad(), loss.backward(), adam.step()
                wanted.append((REVERSE[i], loss.item()))
                wanted_rates.append(adam.param_groups[0]["lr"])

    assert [t for t, _ in seen] == [t for t, _ in wanted]
    assert [loss for _, loss in seen] == pytest.approx([loss for _, loss in wanted], rel=2e-3)
    assert rates == pytest.approx(wanted_rates)
    assert wanted[48][1] < wanted[0][1]
    painted = to_picture(travel(tuned, travel(base, grey(photos[0]), TO_300), REVERSE).clamp(-1, 1))
    assert levels(pipe.to(torch.float32)(pictures["cow"]).images[0], painted) < 0.1
    assert levels(pipe.remove_style(pictures["macaw"]), to_picture(painting_content)) < 0.1
    assert all(weight.dtype == torch.float32 and weight.abs().max() < 0.01 for weight in pipe.style.weights().values())


def test_controls_at_inference(paper_style):
    pipe, picture = load(paper_style), photo((32, 32))
    plain, timesteps = pipe(picture).images[0], []
    pipe(picture, t_trans=401, num_inference_steps=5, callback_on_step_end=lambda p, i, t, _: timesteps.append(t))
    assert timesteps == [400, 300, 200, 100, 0]
    for options in (
        {"t_trans": 101},
        {"t_remov": 601},
        {"num_inversion_steps": 9},
        {"content_extractor": lambda p: p.rotate(180)},
    ):
        assert levels(pipe(picture, **options).images[0], plain) > 0.2
    a, b, again = (pipe(picture, num_inversion_steps=0, generator=seeded(seed)).images[0] for seed in (1, 2, 1))
    assert levels(a, b) > 5 and levels(a, again) == 0
    assert levels(pipe.remove_style(picture, 0), picture.convert("L").convert("RGB")) < 0.1


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"generator": seeded(0)}, "draws no noise"),
        ({"t_trans": 1001}, "t_trans must be"),
        ({"num_inversion_steps": 1}, "at least 2"),
        ({"t_remov": 5, "content_extractor": lambda p: p}, "does not apply"),
    ],
)
def test_options_that_do_not_apply_are_refused(paper_style, options, cause):
    with pytest.raises(ValueError, match=cause):
        load(paper_style)(photo(), **options)


def outline(picture):
    return picture.convert("L").filter(ImageFilter.FIND_EDGES)


@pytest.mark.parametrize(
    "changes",
    [{"t_remov": 301}, {"photorealistic": True}, {"t_trans": 101}, {"direction_weight": 0}, {"gram_weight": 100}],
    ids=str,
)
def test_each_training_control_changes_the_style(changes, parts, paper_style, tmp_path):
    changes = changes | ({"vgg": parts / "vgg.pth"} if "gram_weight" in changes else {})
    changed, plain = (
        load(folder).style.weights() for folder in (train(parts, tmp_path, "paper", **changes), paper_style)
    )
    assert (changed["conv_out.weight"] - plain["conv_out.weight"]).abs().max() > 1e-5


def test_mixed_precision_learns_the_same(parts, paper_style, tmp_path):
    half, full = (
        load(s).style.weights()["conv_out.weight"]
        for s in (train(parts, tmp_path, "paper", mixed_precision="bf16"), paper_style)
    )
    assert F.cosine_similarity(half.flatten(), full.flatten(), dim=0) > 0.9


def test_a_style_with_its_own_extraction_needs_it_again(parts, tmp_path):
    pipe = load(train(parts, tmp_path, "paper", content_extractor="test_paper:outline"))
    assert pipe(photo(), content_extractor=outline).images[0].size == (96, 64)
    with pytest.raises(ValueError, match="same content_extractor"):
        pipe(photo())


def test_tiles_that_differ_in_tone_are_blended_without_a_seam():
    ramp = torch.linspace(0, 1, 800).expand(1, 3, 224, 800)
    row = at_any_size(lambda tile: tile.mean().expand_as(tile), ramp, multiple=4, tile=128)[0, 0, 0]
    assert row[-1] - row[0] > 0.4 and row.diff().abs().max() < 0.5 / 255


def test_a_paper_style_paints_in_tiles(paper_style):
    pipe, picture = load(paper_style, torch_dtype=torch.float32), photo((800, 224))
    options = {"num_inversion_steps": 2, "num_inference_steps": 1}
    tiled, whole = (pipe(picture, tile_size=size, **options).images[0] for size in (128, 1024))
    assert 0 < levels(tiled, whole) < 0.5 * levels(whole, picture)


def test_a_wrong_base_is_named(paper_style):
    with pytest.raises(ValueError, match="Wrong base model"):
        load(paper_style, unet=tiny_unet(seed=1))


def test_options_of_the_other_method_are_refused(parts, tmp_path, refused):
    assert "--faithfulness does not apply" in refused(
        "train", *train_options(parts, tmp_path, "paper", faithfulness=0.5)
    )
    assert "use --preset paper" in refused("train", *train_options(parts, tmp_path, num_train_epochs=2))
