"""Errors for which the log is not at fault. They come from dsh's source and from users' reports."""

from typing import NamedTuple

from sessiondoctor._language import tr_later
from sessiondoctor._rules.shared.matching import ACCOUNT_ERRORS, SERVICE_ERRORS


class ExternalError(NamedTuple):
    name: str
    pattern: str  # for the flattened error
    cause: str
    advice: str
    outranks_rules: bool = False  # its errors also hold the phrases of some rule


_NO_VISION = ExternalError(
    "no-vision",
    r"(?:model|adapter)\b.{0,80}does not (?:support|accept|declare) image|requires a vision model|模型不支持图[片像]",
    tr_later("The model is not set up to take images."),
    tr_later(
        "Switch to a model that does, or declare image input in the model's settings. If every turn now fails, "
        "`doctor scan` offers to hide the images instead."
    ),
    outranks_rules=True,
)
_IN_USE = ExternalError(
    "in-use",
    r"alreadyowned|already owned by an active",
    tr_later("Another dsh process has the session open."),
    tr_later("Quit every dsh, desktop apps too, and start one. The lock ends with its process, so delete nothing."),
)
_ID_TAKEN = ExternalError(
    "id-taken",
    r"alreadyexistserror|session \S+ already exists|already has a persisted log",
    tr_later("A program asked dsh for a new session under an id that exists."),
    tr_later("Resume that session, or use a new id."),
)
_DSH_BUG = ExternalError(
    "dsh-bug",
    r"maximum call stack size|failed to fork session.{0,120}invalid string length|messagetokens.{0,40}too small",
    tr_later("dsh itself fails on some long sessions whose logs are sound."),
    tr_later("Upgrade dsh. Until then, `doctor rescue SESSION` goes on in a smaller session."),
    outranks_rules=True,
)
_PRESET_PLUGIN = ExternalError(
    "plugin",
    r"failed to mount",
    tr_later("Most likely a plugin or a preset does not fit this dsh."),
    tr_later("Update or disable the plugin that the error names, or the one that you added last."),
    outranks_rules=True,
)
_PLUGIN = _PRESET_PLUGIN._replace(
    pattern=(
        r"failed to (?:apply loader entry|load plugins)|extension preparation failed|refusing to compose"
        r"|is not (?:a function|async iterable)|cannot read properties of undefined"
    ),
    outranks_rules=False,
)
_FILE_SYSTEM = ExternalError(
    "file-system",
    r"\b(?:eacces|eperm|enospc|erofs|ebusy)\b",
    tr_later("The system refused to let dsh write a file."),
    tr_later("Check the free space, and that the dsh home belongs to you. If an app runs dsh for you, update it."),
)
_WEB_CONNECTION = ExternalError(
    "web-connection",
    r"websocket closed|stream carrier closed|failed to fetch|transport failure for /api",
    tr_later("The browser cannot reach dsh."),
    tr_later("Restart dsh and reload the page. Bypass any proxy for dsh's address."),
)
_RATE_LIMIT = ExternalError(
    "rate-limit",
    r"(?<![\w:.-])429\b|rate[ _-]?limit|too many requests|usage window|限流|请求过于频繁",
    tr_later("The provider has had too many requests from you."),
    tr_later("Wait and send the message again, or use another provider."),
)
_ACCOUNT = ExternalError(
    "account",
    rf"{ACCOUNT_ERRORS}|(?<![\w:.-])40[12]\b|密钥",
    tr_later("The API key is missing or invalid, or the balance is spent."),
    tr_later("Set the key in dsh's settings for models, or top up the account."),
)
_MODEL_SETUP = ExternalError(
    "model-setup",
    r"no configured model|support reasoning effort|no_adapter|no adapter registered|needs an api"
    r"|unexpected message role|model[ _]not[ _](?:found|exist)",
    tr_later("The provider, the model or one of its options is not set up as the request needs."),
    tr_later("Choose another model, or mend this one in dsh's settings."),
)
_PROVIDER = ExternalError(
    "provider",
    r"(?<![a-z0-9:.-])50[0234](?=[:) ])(?<!byte ...)|overloaded|service unavailable|bad gateway|服务繁忙"
    r"|stream: tool input is invalid",
    tr_later("The provider failed, or sent a broken answer."),
    tr_later("Send the message again in a while."),
)
NETWORK = ExternalError(
    "network",
    rf"{SERVICE_ERRORS}|idle timeout|api (?:request to|stream from) \S+ failed|transport failed",
    tr_later("dsh cannot reach the provider, or the connection stalls."),
    tr_later("Check the network, the proxy, and any antivirus that scans HTTPS."),
)

# The first that fits counts, so the broad patterns come last.
EXTERNAL_ERRORS = (
    *(_NO_VISION, _IN_USE, _ID_TAKEN, _DSH_BUG, _PRESET_PLUGIN, _FILE_SYSTEM, _WEB_CONNECTION),
    *(_RATE_LIMIT, _ACCOUNT, _MODEL_SETUP, _PROVIDER, NETWORK, _PLUGIN),
)
