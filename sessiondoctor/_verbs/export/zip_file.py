"""`doctor export -o NAME.zip`: a session with its subagents and attachments, in the form that `import` takes."""

from collections.abc import Iterator

from sessiondoctor._codec import frames
from sessiondoctor._formats.format import version_in
from sessiondoctor._store.archives import pack
from sessiondoctor._store.attachments import attachments_in
from sessiondoctor._store.layout import SUBAGENTS_FOLDER, folder_name, log_name
from sessiondoctor._verbs.export.family import Family
from sessiondoctor._verbs.export.image_html import kind_of_image


def _logs(family: Family) -> Iterator[tuple[str, bytes]]:
    for nth, member in enumerate(family.members()):
        lines, header = member.contents.lines, member.contents.header
        name = log_name(version_in(header) or member.contents.result.format or 0, compressed=False)
        folder = f"{SUBAGENTS_FOLDER}/{folder_name(str(header.get('id') or nth))}/" if nth else ""
        yield folder + name, frames.encode(lines[0], lines[1:], compressed=False)


def _attachments(family: Family) -> Iterator[tuple[str, bytes]]:
    cited = (wanted for member in family.members() for wanted in attachments_in(member.contents.lines))
    for wanted in dict.fromkeys(cited):
        digest = wanted.digest
        if wanted.name is None and family.read_image and (image := family.read_image(digest)) is not None:
            yield f"media/{digest}.{kind_of_image(image) or 'bin'}", image
        elif wanted.name and family.read_file and (file := family.read_file(wanted)) is not None:
            yield f"files/{digest[:2]}/{digest}/{wanted.name}", file


def export_zip(family: Family) -> bytes:
    return pack(entry for entries in (_logs(family), _attachments(family)) for entry in entries)
