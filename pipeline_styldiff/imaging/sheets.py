"""Contact sheets."""

from collections.abc import Sequence

from PIL import Image, ImageDraw, ImageOps

GAP = 4


def contact_sheet(
    pictures: Sequence[Image.Image], columns: int, cell: tuple[int, int] = (384, 384), labels: Sequence[str] = ()
) -> Image.Image:
    """The pictures in rows, each cropped to fill its cell."""
    rows = -(-len(pictures) // columns)
    sheet = Image.new("RGB", (columns * (cell[0] + GAP) - GAP, rows * (cell[1] + GAP) - GAP), "white")
    draw = ImageDraw.Draw(sheet)
    for i, picture in enumerate(pictures):
        left, top = i % columns * (cell[0] + GAP), i // columns * (cell[1] + GAP)
        sheet.paste(ImageOps.fit(picture.convert("RGB"), cell, Image.Resampling.LANCZOS), (left, top))
        if i < len(labels) and labels[i]:
            _, _, right, bottom = draw.textbbox((left + 4, top + 2), labels[i], font_size=15)
            draw.rectangle((left, top, right + 4, bottom + 4), "white")
            draw.text((left + 4, top + 2), labels[i], "black", font_size=15)
    return sheet
