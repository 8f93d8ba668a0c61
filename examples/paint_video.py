"""Paints a video file: python examples/paint_video.py VIDEO RESULT.mp4"""

import sys

from pipeline_styldiff import StyleDiffusionPipeline, paint_video

video, result = sys.argv[1:]
paint_video(StyleDiffusionPipeline.from_pretrained("starry"), video, result)
