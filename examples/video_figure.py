"""A zoom and a roll, painted frame by frame and as a video: python examples/video_figure.py FIGURE.webp"""

import sys
from pathlib import Path

from PIL import Image, ImageOps

from pipeline_styldiff import StyleDiffusionPipeline, paint_frames
from pipeline_styldiff.imaging.sheets import contact_sheet

FRAMES, SIZE = 20, (360, 270)
(figure,) = sys.argv[1:]
photo = ImageOps.fit(Image.open(Path(__file__).parent / "photos" / "chenonceau.jpg"), (720, 540))
turned = [ImageOps.crop(photo.rotate(0.2 * i, Image.Resampling.BICUBIC), 30 + 2 * i) for i in range(FRAMES)]
frames = [ImageOps.fit(picture, SIZE) for picture in turned]
pipe = StyleDiffusionPipeline.from_pretrained("starry")
pipe.set_progress_bar_config(disable=True)

pairs = zip(pipe(frames).images, paint_frames(pipe, frames), strict=True)
first, *others = (contact_sheet(list(pair), 2, SIZE, labels=["each frame alone", "paint_frames"]) for pair in pairs)
first.save(figure, save_all=True, append_images=others, duration=80, loop=0, quality=60)
