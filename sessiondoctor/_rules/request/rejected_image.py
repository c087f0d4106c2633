from collections.abc import Iterator

from sessiondoctor._codec.values import dig
from sessiondoctor._language import tr, tr_later
from sessiondoctor._rules import stages
from sessiondoctor._rules.fault import Fault
from sessiondoctor._rules.request import oversize_history
from sessiondoctor._rules.request._early_notes import has_early_note
from sessiondoctor._rules.request._images import faults_of, visible_images
from sessiondoctor._rules.rule import Rule
from sessiondoctor._rules.shared.failures import is_unaccepted, rejection, rejection_for
from sessiondoctor._rules.views.exam import Exam

_IMAGE = r"(?:images?\b|image_url|vision|multimodal|webp)"
_REFUSED = (
    r"(?:invalid|unsupported|corrupt|malformed|not (?:be )?(?:supported|allowed|valid|a valid)|not support"
    r"|(?:could not|cannot|unable to|failed to) (?:be )?(?:process|decode|parse|load|download)|unknown variant)"
)
_COMPLAINT = (
    rf"{_REFUSED}(?: \S+){{0,3}} .?{_IMAGE}|{_IMAGE}\S*(?: \S+){{0,4}} (?:{_REFUSED}|too (?:large|small)|exceeds?)"
    r"|(?:不支持|无效|无法(?:解析|识别|处理)).{0,8}图[片像]|图[片像].{0,12}(?:不支持|无效|错误|失败|过大|不合法)"
)


def has_offloaded_since(exam: Exam) -> bool:
    failure = exam.shared(rejection)
    return failure is not None and "image/offload" in exam.kinds[failure.row :]


def check(exam: Exam) -> Iterator[Fault]:
    """Finds the images that the provider has not yet accepted, when the last turn failed over an image."""
    failure = rejection_for(exam, RULE) if exam.surface.images else None
    if failure is None or oversize_history.RULE in failure.rules:
        return
    if has_offloaded_since(exam) or has_early_note(exam, failure):
        return
    images = visible_images(exam)
    suspected = [image for image in images if is_unaccepted(exam, image.row)] or images
    webp = [image for image in suspected if dig(image.attachment, "mediaType") == "image/webp"]
    if webp:
        advice = tr("To keep it from recurring, convert the WebP file to PNG before a tool reads it.")
    else:
        advice = tr("To keep it from recurring, use a PNG or JPEG, and a model that sees images.")
    why = "was here, but the provider rejected it. Convert it to PNG before reading it again."
    detail = tr_later("{images} made the provider reject every request")
    yield from faults_of(exam, webp or suspected, detail, why, advice)


RULE: Rule = Rule(
    id="rejected-image",
    stage=stages.REQUEST,
    kind="opt-in",
    cause=(
        "The provider refuses an image that every request repeats. Convert WebP files to PNG before a tool reads them."
    ),
    fix_help="Hides the image from the model, which reads a note in its place. Before v4 its whole step becomes text.",
    loses="The image, from the model's view.",
    errors=("unsupported image", "must be a base64 encoded image"),
    pattern=_COMPLAINT,
    check=check,
    after=[oversize_history.RULE],
    explains_failures=True,
)
