"""The options of a training. Imports nothing heavy."""

import dataclasses
from pathlib import Path

from ..declaring import check_options, option, option_as_in
from ..options import DEVICE_HELP, PaintingOptions

MOST = 10**9


@dataclasses.dataclass(frozen=True, kw_only=True)
class Run:
    """Where and how any training runs, and where its result goes."""

    output_dir: Path = option(dataclasses.MISSING, "Where the result goes.")
    overwrite: bool = option(False, "Replace a style or a run in the folder or on the Hub.")
    device: str | None = option(None, DEVICE_HELP)
    seed: int = option(0, "Chooses the crops and the first weights.", 0, 2**31 - 1)
    mixed_precision: str | None = option(None, "By default bf16, where the hardware has it.")
    gradient_accumulation_steps: int = option(1, "Batches in each update.", 1, 1024)
    checkpointing_steps: int | None = option(None, "By default 200, deleted after a good end. 0 saves none.", 0, MOST)
    resume_from_checkpoint: str | None = option(None, "A checkpoint's folder, or latest.")
    compile: bool = option(False, "Use torch.compile where it gains: on a GPU, in a long job.")
    report_to: str | None = option(None, "tensorboard, wandb, or another of accelerate's trackers.")
    name: str | None = option(None, "The title of the model card.")
    description: str | None = option(None, "For the model card.")
    license: str | None = option(None, "A Hub licence id. By default apache-2.0, or a teacher's own.")
    include_painting: bool = option(False, "Show the painting on the model card.")
    include_base: bool = option(False, "Save and push the base model with the style.")
    push_to_hub: bool = option(False, "Push the result too.")
    hub_model_id: str | None = option(None, "By default the name of --output_dir.")
    hub_private_repo: bool = option(False, "Make a new repository private.")
    hub_token: str | None = option(None, "By default the token of `hf auth login`.")

    def __post_init__(self) -> None:
        check_options(self, "--")

    def __repr__(self) -> str:
        return f"Run({self.output_dir})"  # without the token


@dataclasses.dataclass(frozen=True, kw_only=True)
class TrainingOptions:
    """The settings of a preset that a user may change. `None` leaves the preset's own."""

    faithfulness: float | None = option_as_in(PaintingOptions, "faithfulness")
    levelling: float | None = option(None, "How far photos' tones are spread evenly first.", 0.0, 1.0)
    style_crop: tuple[float, ...] | None = option_as_in(PaintingOptions, "style_crop")
    style_size: int | None = option_as_in(PaintingOptions, "style_size", 16, 2048)
    photorealistic: bool = option(False, "Remove only colour, and so learn only colour.")
    num_content: int | None = option(None, "Practise on at most this many photos.", 1, 10_000)
    max_train_steps: int | None = option(None, "The length of the run.", 1, MOST)
    learning_rate: float | None = option(None, "At its peak.", 1e-9, 1e6)
    train_batch_size: int | None = option(None, "Crops a step, in each process.", 1, 256)
    resolution: int | None = option(None, "The side of the training crops.", 16, 1024)
    t_trans: int | None = option(None, "The return step of style transfer.")
    num_inversion_steps: int | None = option(None, "The steps of DDIM inversion, or 0 for the closed form.")
    num_inference_steps: int | None = option(None, "The steps of the stylised reverse process.")
    t_remov: int | None = option(None, "The return step of the painting's style removal.", 0, 1000)
    num_removal_steps: int | None = option(None, "The steps of that removal.", 2, 1000)
    content_extractor: str | None = option(None, "Your own style removal, from PIL image to picture: module:function.")
    l1_weight: float | None = option(None, "Of the paper's L1 loss.", 0.0, 1e6)
    direction_weight: float | None = option(None, "Of its direction loss.", 0.0, 1e6)
    reconstruction_weight: float | None = option(None, "Of its style reconstruction prior.", 0.0, 1e6)
    gram_weight: float | None = option(None, "Of the Gram loss.", 0.0, 1e6)
    num_train_epochs: int | None = option(None, "Passes over the photos.", 1, 1000)
    reconstruction_passes: int | None = option(None, "In each epoch.", 0, 10_000)
    gradient_checkpointing: bool = option(False, "Less memory, more time.")
    base_model: str | None = option(None, "A pixel-space UNet2DModel or ADM: a Hub id, a path, adm-256 or adm-512.")
    attention_head_dim: int | None = option(None, "Of an ADM checkpoint.", 1, 1024)
    use_new_attention_order: bool = option(False, "Of an ADM checkpoint.")
    class_label: int | None = option(None, "For a class-conditional base.")
    projector: str | None = option(None, "A CLIP or DINOv2 model: a Hub id or a folder.")
    vgg: str | None = option(None, "A file of VGG-19 weights. By default torchvision's.")

    def __post_init__(self) -> None:
        check_options(self, "--")
