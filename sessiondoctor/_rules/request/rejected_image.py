import re
from collections.abc import Iterator

from sessiondoctor._codec.values import dig
from sessiondoctor._language import tr, tr_later
from sessiondoctor._rules import stages
from sessiondoctor._rules.blame.error_words import flattened
from sessiondoctor._rules.blame.failures import Failure, rejection, rejection_for
from sessiondoctor._rules.fault import Fault
from sessiondoctor._rules.request import oversize_history
from sessiondoctor._rules.request._images import Image, faults_of, visible_images
from sessiondoctor._rules.rule import Rule
from sessiondoctor._rules.shared.accepted import has_changed_model, is_unaccepted
from sessiondoctor._rules.views.exam import Exam

_IMAGE = r"(?:images?\b|image_url|vision|multimodal|webp)"
_REFUSED = (
    r"(?:invalid|unsupported|corrupt|malformed|not (?:be )?(?:supported|allowed|valid|a valid)|not support"
    r"|(?:could not|cannot|unable to|failed to) (?:be )?(?:process|decode|parse|load|download)|unknown variant)"
)
# With these the provider refuses every image, or every one that a tool returned.
_ANY_IMAGE = (
    r"support image|required for image input|not support (?:vision|multimodal)|image input is not supported"
    r"|not a multimodal|unknown variant image_url|模型不支持图[片像]"
)
_IN_A_RESULT = r"output of tool call should be .?input text"
_TOO_MANY = (
    r"too (?:many|much) (?:images|media)|(?:at most|up to|more than|maximum of|only) \d+ (?:images?|image_url)\b"
    r"|(?:number|count) of (?:\w+ )?images|image (?:count|limit)"
    r"|images? per (?:request|prompt|conversation)|image\(s\) may be provided|图[片像]数量"
)
_MOST_IMAGES = (
    r"> (\d{1,4})\b",
    r"(?:at most|up to|more than|maximum|max|limit|only|allowed|最多|上限|超过)\D{0,40}?(\d{1,4})\b",
)
_COMPLAINT = (
    rf"{_REFUSED}(?: \S+){{0,3}} .?{_IMAGE}|{_IMAGE}\S*(?: \S+){{0,4}} (?:{_REFUSED}|too (?:large|small)|exceeds?)"
    rf"|{_ANY_IMAGE}|{_IN_A_RESULT}|{_TOO_MANY}"
    r"|(?:不支持|无效|无法(?:解析|识别|处理)).{0,8}图[片像]|图[片像].{0,12}(?:不支持|无效|错误|失败|过大|不合法)"
)


def has_offloaded_since(exam: Exam) -> bool:
    failure = exam.shared(rejection)
    return failure is not None and "image/offload" in exam.kinds[failure.row :]


def _oldest_beyond_the_limit(exam: Exam, images: list[Image], error: str) -> list[Image]:
    """It leaves room for one more. Without a stated limit, as many as were accepted are taken to be the limit."""
    stated = (int(match[1]) for pattern in _MOST_IMAGES for match in re.finditer(pattern, error))
    accepted = 0 if has_changed_model(exam) else sum(not is_unaccepted(exam, image.row) for image in images)
    limit = next((number for number in stated if number < len(images)), accepted or len(images) // 2)
    keeps_the_newest = limit > 0 and is_unaccepted(exam, images[-1].row)  # the user is waiting for an answer to it
    return images[: len(images) - max(min(limit, len(images) - 1) - 1, keeps_the_newest)]


def _suspected(exam: Exam, failure: Failure) -> list[Image]:
    images, error = visible_images(exam), flattened(failure.message)
    if re.search(_IN_A_RESULT, error):
        return [image for image in images if exam.kinds[image.row] == "tool/result"]
    if re.search(_ANY_IMAGE, error) or failure.verdict.setup_error:
        return images
    if not has_changed_model(exam):
        images = [image for image in images if is_unaccepted(exam, image.row)] or images
    return list(filter(_is_webp, images)) or images


def _is_webp(image: Image) -> bool:
    return bool(dig(image.attachment, "mediaType") == "image/webp")


def check(exam: Exam) -> Iterator[Fault]:
    """Finds the images that the provider has not yet accepted, when the last turn failed over an image."""
    failure = rejection_for(exam, RULE) if exam.surface.images else None
    if failure is None or oversize_history.RULE in failure.rules:
        return
    if has_offloaded_since(exam):
        return
    if re.search(_TOO_MANY, error := flattened(failure.message)) and (images := visible_images(exam)):
        place = {row: at for at, row in enumerate(exam.surface.nodes)}
        oldest = _oldest_beyond_the_limit(exam, sorted(images, key=lambda image: place[image.row]), error)
        detail = tr_later("the provider takes only so many images, and {images} must go, the oldest first")
        advice = tr("It can recur with further images; then run the repair again.")
        why = "was here, but the provider takes only so many images."
        yield from map(failure.about, faults_of(exam, oldest, detail, why, advice))
        return
    suspected = _suspected(exam, failure)
    if all(map(_is_webp, suspected)):
        advice = tr("To keep it from recurring, convert the WebP file to PNG before a tool reads it.")
    else:
        advice = tr("To keep it from recurring, use a PNG or JPEG, and a model that sees images.")
    why = "was here, but the provider rejected it. Convert it to PNG before reading it again."
    detail = tr_later("{images} made the provider reject every request")
    yield from map(failure.about, faults_of(exam, suspected, detail, why, advice))


RULE: Rule = Rule(
    id="rejected-image",
    stage=stages.REQUEST,
    kind="opt-in",
    cause=(
        "The provider refuses an image that every request repeats, or takes only so many. Convert WebP files to PNG "
        "before a tool reads them."
    ),
    fix_help=(
        "Hides the image from the model, which reads a note in its place. Of too many, it hides the oldest. Before v4 "
        "the image's whole step becomes text."
    ),
    loses="The image, from the model's view.",
    errors=("unsupported image", "must be a base64 encoded image", "too many images", "image(s) may be provided"),
    pattern=_COMPLAINT,
    check=check,
    has_an_unmarked_cure=has_offloaded_since,
    after=[oversize_history.RULE],
    explains_failures=True,
)
