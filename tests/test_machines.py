"""The machines that users have: which device is chosen, what is said of its faults, and when the compiler runs."""

import ast
import re
import shutil
import sys
from importlib import metadata
from pathlib import Path
from types import SimpleNamespace

import pytest
import torch
from clips import frames_of, write_clip
from conftest import FIXTURES, ROOT, cli, levels, load, photo, train_options
from gpu_stand_in import stand_in_gpu
from packaging.requirements import Requirement
from torch.torch_version import TorchVersion

from pipeline_styldiff import ArbitraryStylePipeline
from pipeline_styldiff.machine import compiling

STYLE, ARBITRARY = FIXTURES / "format-2" / "adapter", FIXTURES / "format-1" / "arbitrary"
COMMANDS = ["apply", "video", "remove-style", "train", "distill", "train-arbitrary", "evaluate", "studio"]
NO_KERNEL = "CUDA error: no kernel image is available for execution on the device\nCUDA kernel errors might be..."
NO_TRITON = "Cannot find a working triton installation.\nSet TORCHDYNAMO_VERBOSE=1 for the internal stack trace"


def raising(error):
    def fail(*_, **__):
        raise error

    return fail


@pytest.fixture
def command(parts, tmp_path):
    """A short job for each command."""
    photo((32, 32)).save(picture := tmp_path / "photo.png")
    clip, output = tmp_path / "clip.mp4", tmp_path / "out"
    evaluated = ["--paintings", picture, "--photos", parts / "content", "--model", STYLE, "--measures", "ghost"]

    def arguments(name, frames=2):
        if name == "video":
            write_clip(clip, [photo((32, 32))] * frames, sound=None)
        return {
            "apply": ["apply", STYLE, picture, "--output", output],
            "video": ["apply", STYLE, clip, "--output", output],
            "remove-style": ["remove-style", STYLE, picture, "--output", output],
            "train": ["train", *train_options(parts, output, "paper", max_train_steps=1, num_content=1)],
            "distill": ["distill", STYLE, "--output_dir", output],
            "train-arbitrary": ["train-arbitrary", "--styles", parts / "content", "--output_dir", output],
            "evaluate": ["evaluate", *evaluated, "--output_dir", output],
            "studio": ["studio", "--folder", output],
        }[name]

    return arguments


def torch_reports(monkeypatch, name):
    """To this package alone: the optimisers would go on to ask the GPU for its stream."""
    real = torch.accelerator.current_accelerator

    def current(**options):
        own = sys._getframe(1).f_globals["__name__"].startswith("pipeline_styldiff")
        return (name and torch.device(name)) if own else real(**options)

    monkeypatch.setattr(torch.accelerator, "current_accelerator", current)


def test_a_mac_paints_on_its_gpu_and_trains_on_its_cpu(command, monkeypatch, caplog, capsys, tmp_path):
    torch_reports(monkeypatch, "mps")
    with stand_in_gpu("mps") as gpu:
        assert cli(*command("train")) == 0
        assert not gpu.operations and " on cpu" in capsys.readouterr().out
        assert "Running on the CPU and not on mps: torch's MPS backend lacks" in caplog.text
        assert cli(*command("apply")) == 0
        assert torch.ops.aten.pixel_shuffle.default in gpu.operations


@pytest.mark.parametrize("name", ["apply", "train"])
def test_a_gpu_too_old_for_this_torch_is_not_chosen(name, command, monkeypatch, caplog, refused):
    def ones(*shape, real=torch.ones, **options):
        if "cuda" in str(options.get("device")):
            raise torch.AcceleratorError(NO_KERNEL)
        return real(*shape, **options)

    torch_reports(monkeypatch, "cuda")
    monkeypatch.setattr(torch.backends.cuda, "is_built", lambda: True)
    monkeypatch.setattr(torch, "ones", ones)
    assert "no code for this GPU" in refused(*command(name), "--device", "cuda")
    assert cli(*command(name)) == 0
    assert "Running on the CPU and not on cuda: This build of torch has no code for this GPU" in caplog.text


@pytest.mark.skipif(torch.cuda.is_available(), reason="needs a machine without a GPU")
@pytest.mark.parametrize("driver", [True, False])
def test_a_cpu_build_beside_an_nvidia_driver_says_what_to_install(driver, command, monkeypatch, caplog, refused):
    torch_reports(monkeypatch, None)
    monkeypatch.setattr(torch.backends.cuda, "is_built", lambda: False)
    monkeypatch.setattr(shutil, "which", lambda name: name if driver else None)
    advice = "this build of torch has no CUDA. Install one that has, as pytorch.org shows"
    assert cli(*command("apply")) == 0
    assert (advice in caplog.text) == driver
    assert advice in refused(*command("apply"), "--device", "cuda")


@pytest.mark.parametrize(
    "error",
    [
        torch.OutOfMemoryError("CUDA out of memory. Tried to allocate 20.00 MiB."),
        RuntimeError("MPS backend out of memory (MPS allocated: 9.05 GB)"),
        RuntimeError("CUDA error: CUBLAS_STATUS_ALLOC_FAILED when calling `cublasCreate(handle)`"),
        RuntimeError("DefaultCPUAllocator: not enough memory: you tried to allocate 9 bytes."),
        MemoryError(),
    ],
    ids=["cuda", "mps", "cublas", "windows", "python"],
)
def test_out_of_memory_is_not_taken_for_damage(error, command, monkeypatch, refused):
    # While the weights are read, while the network is built, and while it runs.
    for name, owner, call in [
        ("apply", torch.Tensor, "isfinite"),
        ("apply", torch.Tensor, "copy_"),
        ("video", torch.nn.Conv2d, "forward"),
        ("train", torch.nn.Module, "load_state_dict"),
    ]:
        with monkeypatch.context() as patch:
            patch.setattr(owner, call, raising(error))
            line = refused(*command(name))
        assert "out of memory" in line and not re.search("damaged|download|do not fit|not an ADM", line)


@pytest.mark.parametrize("name", COMMANDS)
def test_every_command_that_computes_takes_a_device(name, command, refused, tmp_path):
    for device in ("abacus", "cuda:99", "meta"):
        assert f"Cannot use the device {device}" in refused(*command(name), "--device", device)
    assert not any((tmp_path / "out").rglob("*.*"))


def test_export_takes_the_cpu_alone(capsys, tmp_path):
    with pytest.raises(SystemExit):
        cli("export", STYLE, "--output", tmp_path / "a.onnx", "--device", "cuda")
    (line,) = capsys.readouterr().err.splitlines()
    assert "--device" in line and "cpu" in line


def test_one_gpu_of_several_trains_whatever_the_links_between_them(command, monkeypatch):
    monkeypatch.setattr("accelerate.state.check_cuda_p2p_ib_support", lambda: False)  # as with two RTX 4090s
    with stand_in_gpu():
        assert cli(*command("train"), "--device", "cuda:0") == 0


@pytest.fixture
def compiler(monkeypatch):
    """Stands in for `torch.compile` and the clock. A plain piece of work takes `plain` seconds, a compiled one `fast`.

    With `failing_from`, compiled code fails from that call on. The first call is the trial.
    """
    state = SimpleNamespace(plain=1000, fast=500, calls=0, failing_from=None, now=0, seen=0)

    def compile_(code, **_):
        def compiled(*arguments):
            state.calls += 1
            if state.failing_from and state.calls >= state.failing_from:
                raise RuntimeError(NO_TRITON)
            return code(*arguments)

        return compiled

    def clock():
        state.now += state.fast if state.calls > state.seen else state.plain
        state.seen = state.calls
        return state.now

    monkeypatch.setattr(torch, "compile", compile_)
    monkeypatch.setattr("pipeline_styldiff.models.compiled.SMALLEST_COMPILED", 0)
    monkeypatch.setattr(compiling, "time", SimpleNamespace(perf_counter=clock))
    monkeypatch.setattr(compiling, "WARM_UP_CALLS", 0)
    monkeypatch.setattr(compiling, "TIMED_CALLS", 1)
    monkeypatch.setattr("pipeline_styldiff.cli.apply_video.FRAMES_TO_A_KEY", 1)
    monkeypatch.setattr("pipeline_styldiff.video.moments.CUT_SHARE", 0)  # so that each frame is painted
    compiling.can_compile.cache_clear()
    yield state
    compiling.can_compile.cache_clear()


def job_of_four(name, command):
    more = {"apply": ["--variations", 4], "video": [], "train": ["--max_train_steps", 4, "--num_inference_steps", 1]}
    return [*command(name, frames=4), *more[name], "--compile"]


@pytest.mark.parametrize("name", ["apply", "video", "train"])
def test_compile_on_a_cpu_compiles_nothing(name, command, compiler, caplog):
    assert cli(*job_of_four(name, command), "--device", "cpu") == 0
    assert compiler.calls == 0 and caplog.text.count("Not compiling: on cpu it is no quicker") == 1


@pytest.mark.parametrize(
    ("name", "machine", "calls", "said"),
    [
        ("apply", {}, 4, None),
        ("apply", {"plain": 100}, 0, "the job is too short to gain by it"),
        ("apply", {"fast": 1000}, 2, "it turned out no quicker"),
        ("apply", {"failing_from": 1}, 1, "Cannot find a working triton installation"),
        ("apply", {"failing_from": 2}, 2, "Cannot find a working triton installation"),
        ("video", {"failing_from": 1}, 1, "Cannot find a working triton installation"),
        ("video", {"failing_from": 3}, 3, "Cannot find a working triton installation"),
        ("train", {"fast": 1000}, 2, "it turned out no quicker"),
        ("train", {"failing_from": 1}, 1, "Cannot find a working triton installation"),
        ("train", {"failing_from": 3}, 3, "Cannot find a working triton installation"),
    ],
)
def test_compile_on_a_gpu_goes_on_only_while_it_gains(name, machine, calls, said, command, compiler, caplog, tmp_path):
    vars(compiler).update(machine)
    with stand_in_gpu():
        assert cli(*job_of_four(name, command), "--device", "cuda:0") == 0
    assert compiler.calls == calls
    assert re.findall(r"Not compiling: (.*)\.", caplog.text) == ([said] if said else [])
    if name != "train":
        results = list((tmp_path / "out").iterdir())
        assert len(frames_of(*results) if name == "video" else results) == 4


def test_compile_with_one_picture_or_an_arbitrary_model_compiles_nothing(command, compiler, caplog, parts, tmp_path):
    arbitrary = ["apply", ARBITRARY, tmp_path / "photo.png", "--style_image", parts / "painting.png"]
    with stand_in_gpu():
        assert cli(*command("apply"), "--compile", "--device", "cuda") == 0
        assert (
            cli(*arbitrary, "--output", tmp_path / "any.png", "--variations", 4, "--compile", "--device", "cuda") == 0
        )
    assert compiler.calls <= 1 and "too short" in caplog.text  # one call tries the compiler


def test_enable_compile_on_a_cpu_paints_plainly(compiler, caplog):
    pipe = load(STYLE)
    plain = pipe(photo()).images[0]
    pipe.enable_compile()
    assert [levels(pipe(photo()).images[0], plain) for _ in range(2)] == [0, 0]
    assert compiler.calls == 0 and caplog.text.count("Not compiling") == 1


@pytest.mark.skipif(not Path("/proc/self/maps").exists(), reason="needs Linux's list of mapped files")
def test_nothing_loaded_stays_memory_mapped(parts, tmp_path):
    """Windows cannot replace a file that is."""
    for source in (STYLE, ARBITRARY):
        shutil.copytree(source, tmp_path / source.name)
    pipe = load(tmp_path / STYLE.name)
    pipe.load_style(tmp_path / STYLE.name)
    pipe(photo(), styles=[tmp_path / STYLE.name])
    arbitrary = ArbitraryStylePipeline.from_pretrained(tmp_path / ARBITRARY.name)
    assert str(tmp_path) not in Path("/proc/self/maps").read_text()
    del pipe, arbitrary


@pytest.mark.parametrize("name", COMMANDS)
def test_a_torch_before_2_9_gets_one_line(name, command, monkeypatch, refused):
    monkeypatch.setattr(torch, "__version__", TorchVersion("2.8.0+cu128"))
    line = refused(*command(name))
    assert "needs torch 2.9 or later, not 2.8.0" in line and "--upgrade torch torchvision" in line


@pytest.mark.parametrize("version", ["2.9.0", "2.10.0+cpu"])
def test_a_later_torch_is_taken(version, command, monkeypatch):
    monkeypatch.setattr(torch, "__version__", TorchVersion(version))
    assert cli(*command("apply")) == 0


def test_a_torchvision_built_for_another_torch_is_named(command, monkeypatch, refused):
    error = ModuleNotFoundError("Could not import module 'CLIPModel'.")
    error.__cause__ = RuntimeError("operator torchvision::nms does not exist")
    monkeypatch.setattr("transformers.PreTrainedModel.from_pretrained", raising(error))
    assert "torchvision was built for another torch" in refused(*command("train"))


def test_no_requirement_makes_pip_replace_a_torch_from_2_9_on():
    """But for the extra `lpips`, which needs torchvision: where there is none, pip brings one with its own torch."""
    tree = ast.parse((ROOT / "setup.py").read_text())
    lists = [node.value for node in ast.walk(tree) if getattr(node, "arg", None) == "install_requires"]
    lists += [node.value for node in tree.body if isinstance(node, ast.Assign) and node.targets[0].id == "EXTRAS"]
    own, extras = map(ast.literal_eval, lists)
    waiting, seen = [Requirement(line) for lines in (own, *extras.values()) for line in lines], set()
    while waiting:
        requirement = waiting.pop()
        assert requirement.name not in ("torchvision", "torchaudio", "triton")  # each is tied to one torch
        if requirement.name == "torch":
            assert all(f"2.{minor}.0" in requirement.specifier for minor in range(9, 30)), requirement
        elif (key := (requirement.name, *requirement.extras)) not in seen:
            seen.add(key)
            for need in map(Requirement, metadata.requires(requirement.name) or []):
                if not need.marker or any(need.marker.evaluate({"extra": e}) for e in ("", *requirement.extras)):
                    waiting.append(need)
    assert {("accelerate",), ("tokenizers",)} <= seen
