"""Paints a photo with the bundled style: python examples/paint.py PHOTO RESULT"""

import sys

from pipeline_styldiff import StyleDiffusionPipeline

photo, result = sys.argv[1:]
pipe = StyleDiffusionPipeline.from_pretrained("starry")
pipe(photo).images[0].save(result)
