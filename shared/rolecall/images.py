"""Makes any image into one that every provider takes."""

import base64
import io
import warnings
from dataclasses import dataclass

from rolecall.errors import Feedback

LONGEST_SIDE = 1568
"""Providers scale a larger image down to about this."""
MAX_PIXELS = 50_000_000
MAX_PNG_BYTES = 300_000

_FORMATS = ("PNG", "JPEG", "GIF", "WEBP", "BMP", "TIFF")
_STARTS = (b"\x89PNG", b"\xff\xd8\xff", b"GIF87a", b"GIF89a", b"II*\0", b"MM\0*")


@dataclass(frozen=True)
class Image:
    content: bytes
    """This is PNG or JPEG."""

    @property
    def media_type(self) -> str:
        return "image/png" if self.content.startswith(b"\x89PNG") else "image/jpeg"

    @property
    def base64(self) -> str:
        return base64.b64encode(self.content).decode()

    @property
    def url(self) -> str:
        return f"data:{self.media_type};base64,{self.base64}"


def is_image(raw: bytes) -> bool:
    return raw.startswith(_STARTS) or (raw[:4], raw[8:12]) == (b"RIFF", b"WEBP")


def for_a_model(raw: bytes) -> Image:
    """Raises Feedback with words that can follow "The image is"."""
    from PIL import Image as Pillow
    from PIL import ImageOps

    try:
        with warnings.catch_warnings(action="ignore"), Pillow.open(io.BytesIO(raw), formats=_FORMATS) as file:
            if file.width * file.height > MAX_PIXELS:
                raise Pillow.DecompressionBombError
            file.thumbnail((LONGEST_SIDE, LONGEST_SIDE))
            upright = ImageOps.exif_transpose(file).convert("RGBA")
    except Pillow.DecompressionBombError:
        raise Feedback(f"larger than the limit of {MAX_PIXELS:,} pixels") from None
    except (OSError, ValueError, SyntaxError):
        raise Feedback(f"damaged, or not one of {', '.join(_FORMATS)}") from None
    flat = Pillow.new("RGB", upright.size, "white")
    flat.paste(upright, mask=upright)
    flat.save(output := io.BytesIO(), "PNG")
    if output.tell() > MAX_PNG_BYTES:
        flat.save(output := io.BytesIO(), "JPEG", quality=80)
    return Image(output.getvalue())
