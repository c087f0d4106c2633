"""Puts the images of a log into the HTML page itself."""

import re
from base64 import b64encode
from collections.abc import Callable
from html import escape

from sessiondoctor._conversation.messages import Attachment
from sessiondoctor._language import tr
from sessiondoctor._report.log_text import harmless

# The file says what it is, not the log. SVG is not among them: it can hold script.
_SIGNATURES = {"png": rb"\x89PNG\r\n", "jpeg": rb"\xff\xd8\xff", "gif": rb"GIF8[79]a", "webp": rb"(?s)RIFF....WEBP"}
_ROOM_FOR_REPEATS = 2 << 20  # in characters; after that, an image that is cited again is a link to its first place


def kind_of_image(data: bytes) -> str | None:
    return next((kind for kind, signature in _SIGNATURES.items() if re.match(signature, data)), None)


def _remark(text: str) -> str:
    return f'<p class="absent">{escape(harmless(text))}</p>'


class Gallery:
    def __init__(self, read_image: Callable[[str], bytes | None] | None) -> None:
        self._read_image = read_image
        self._addresses: dict[str, str | None] = {}  # by digest; None if it is missing, empty if too long to repeat
        self._room = _ROOM_FOR_REPEATS

    def _address(self, digest: str) -> str | None:
        data = (self._read_image(digest) if self._read_image else None) or b""
        kind = kind_of_image(data)
        return kind and f"data:image/{kind};base64,{b64encode(data).decode()}"

    def html(self, attachment: Attachment) -> str:
        name, digest = attachment.name or attachment.id, attachment.digest or ""
        if not attachment.is_image:
            return _remark(tr("The attached file {name} is not part of this page.", name=name))
        if self._read_image is None:
            return _remark(tr("An image was left out."))
        alt, anchor = escape(harmless(attachment.name or tr("Image"))), f"image-{digest}"
        if digest and digest not in self._addresses:
            address = self._address(digest)
            self._addresses[digest] = address if address is None or len(address) <= self._room else ""
            if address:
                return f'<img id="{anchor}" alt="{alt}" src="{address}">'
        address = self._addresses.get(digest)
        if address is None:
            return _remark(tr("The image {name} is missing or damaged.", name=name))
        if address and len(address) <= self._room:
            self._room -= len(address)
            return f'<img alt="{alt}" src="{address}">'
        return f'<p class="absent"><a href="#{anchor}">{escape(tr("The same image as above."))}</a></p>'
