"""Paints a photo without torch: python examples/paint_onnx.py STYLE.onnx PHOTO RESULT

It needs onnxruntime, numpy and pillow, and the file that `styldiff export starry --output starry.onnx` writes.
"""

import sys

import numpy as np
import onnxruntime
from PIL import Image, ImageOps

model, photo_file, result_file = sys.argv[1:]
photo = ImageOps.exif_transpose(Image.open(photo_file)).convert("RGB")
# Strokes have a fixed size in pixels. They look as they should with the short side at 512.
small = ImageOps.cover(photo, (512, 512), Image.Resampling.LANCZOS) if min(photo.size) > 512 else photo

pixels = np.asarray(small, np.float32).transpose(2, 0, 1)[None] / 255
(painted,) = onnxruntime.InferenceSession(model).run(None, {"photo": pixels})
result = Image.fromarray((painted[0].transpose(1, 2, 0) * 255).round().astype(np.uint8))
result.resize(photo.size, Image.Resampling.LANCZOS).save(result_file)
