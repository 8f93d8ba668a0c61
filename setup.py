from pathlib import Path

from setuptools import find_packages, setup

EXTRAS = {
    "studio": ["cachetools>=8", "gradio>=6.34,<7"],
    # PyAV 19 drops `metadata_errors`, with which every video is opened.
    "video": ["av>=18.1.1,<19", "opencv-python-headless>=5.1,<6"],
    "export": ["onnx>=1.24", "onnxruntime>=1.32", "onnxscript>=0.7.2"],
    "evaluate": ["scikit-image>=0.25"],
}
ALL = [requirement for requirements in EXTRAS.values() for requirement in requirements]
TOOLS = ["hypothesis", "markdown-it-py", "mypy", "playwright", "pytest", "pytest-xdist", "ruff", "tensorboard"]

setup(
    name="pipeline_styldiff",
    description="Repaint photos and videos in the strokes of any painting, with diffusers",
    long_description=Path("README.md").read_text(encoding="utf-8"),
    long_description_content_type="text/markdown",
    license="Apache-2.0",
    python_requires=">=3.11",
    packages=find_packages(include=["pipeline_styldiff*"], exclude=["pipeline_styldiff.assets*"]),
    package_data={"pipeline_styldiff": ["py.typed", "assets/**/*", "studio/web/*"]},
    entry_points={"console_scripts": ["styldiff = pipeline_styldiff.cli:main"]},
    install_requires=[
        "accelerate>=1.16,<2",
        "diffusers>=0.44,<1",
        "filelock>=3.25",
        "huggingface_hub>=2.9,<3",
        "numpy>=2.0.2",
        "pillow>=13",
        "pillow-heif>=1.9",
        "psutil>=5.9.4",
        "safetensors>=0.8",
        # From 2.9, which the package checks itself: pip would upgrade torch alone, and so break any torchvision.
        "torch<3",
        "tqdm>=4.66",
        "transformers>=5.27,<6",
    ],
    extras_require=EXTRAS | {"all": ALL, "lpips": ["torchmetrics>=1.8", "torchvision"], "dev": [*ALL, *TOOLS]},
)
