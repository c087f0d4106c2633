"""Packs logs and attachments as dsh's own export does."""

import io
import zipfile
from collections.abc import Iterable


def packed(entries: Iterable[tuple[str, bytes]]) -> bytes:
    """With no dates, so that the same session gives the same bytes."""
    data = io.BytesIO()
    with zipfile.ZipFile(data, "w") as archive:
        for name, content in entries:
            archive.writestr(zipfile.ZipInfo(name), content, zipfile.ZIP_DEFLATED)
    return data.getvalue()
