"""Errors about the account, the settings, the network or dsh itself. They come from dsh's source and users' reports."""

from collections.abc import Container
from enum import IntEnum

from msgspec import Struct, structs

from sessiondoctor._language import tr_later
from sessiondoctor._rules.blame.error_words import COOLDOWN


class Weight(IntEnum):
    HINT = 1  # providers also refuse a history with such a status, so it decides nothing
    UNLESS_A_RULE_KNOWS_IT = 2
    OVER_RULES = 3
    PROOF = 4  # dsh's own code, or the error's numbers: not even what happened to other sessions outweighs it


class SetupError(Struct, frozen=True, kw_only=True):
    name: str
    cause: str
    advice: str
    weight: Weight = Weight.UNLESS_A_RULE_KNOWS_IT
    # Any of these three identifies it.
    pattern: str | None = None  # for the flattened error
    codes: str = ""
    statuses: Container[int] = ()
    example: str = ""  # words that fit the pattern, for a redacted log
    comes_and_goes: bool = False
    varies_by_session: bool = False  # another session on the same model may have other options or tools

    def by(self, weight: Weight, *, pattern: str | None = None, codes: str = "", example: str = "") -> "SetupError":
        """The same cause, known by other signs."""
        return structs.replace(self, weight=weight, pattern=pattern, codes=codes, statuses=(), example=example)


_OPTIONS = (
    r"(?:max_?(?:completion_?|output_?|new_?)?tokens|temperature|top_[pk]|(?:frequency|presence|repetition)_penalty"
    r"|reasoning[ ._]effort|budget_tokens|thinking[._](?:type|budget)|enable_thinking|stream_options|tool_choice"
    r"|parallel_tool_calls|response_format|service_tier|prompt_cache_\w+|verbosity)"
)
_COMPLAINT_BEFORE = r"(?:invalid|unsupported|illegal|range of|not support|value (?:of|for)|不支持)"
_COMPLAINT_AFTER = (
    r"(?:must|should|too (?:large|big|high|small)|exceeds?|invalid|not (?:supported|allowed|permitted|valid)|cannot"
    r"|does not support|deprecated|out of range|greater|less than|above|[<>]|非法|不合法|无效|范围|超)"
)
_NOT_ABOUT_A_MESSAGE = r"^(?!.*(?:messages|input|contents)[\[.]\d)"
_NO_ROOM_FOR_A_REPLY = r"(?!.*at least 1, got -)"  # vLLM's way to say that the history has filled the window

NO_VISION = SetupError(
    name="no-vision",
    cause=tr_later("The model is not set up to take images."),
    advice=tr_later(
        "Switch to a model that does, or declare image input in the model's settings. If every turn now fails, "
        "`doctor scan` offers to hide the images instead."
    ),
    weight=Weight.OVER_RULES,
    pattern=(
        r"(?:model|adapter)\b.{0,80}does not (?:support|accept|declare) image|requires a vision model"
        r"|模型不支持图[片像]"
    ),
    example="model does not support image",
)
WINDOW_TOO_SMALL = SetupError(
    name="window",
    cause=tr_later("The model's context window does not even hold dsh's own prompt, tools and instructions."),
    advice=tr_later(
        "Give the server a larger context, such as `-c 32768` for llama.cpp, or choose another model. A shorter "
        "AGENTS.md and fewer tools also help."
    ),
    weight=Weight.PROOF,
    pattern=r"window too small for dsh|n_keep.{0,40}n_ctx",
    example="window too small for dsh",
)
OUTPUT_LIMIT_TOO_LARGE = SetupError(
    name="output-limit",
    cause=tr_later("The output limit takes so much of the context window that no conversation fits beside it."),
    advice=tr_later("Lower the model's output limit, `maxTokens`, in dsh's settings."),
    weight=Weight.PROOF,
    pattern=r"output limit fills the window",
    example="output limit fills the window",
)
DECLARED_WINDOW = SetupError(
    name="declared-window",
    cause=tr_later("The provider answered, but dsh dropped the answer, since it exceeds the model's `contextWindow`."),
    advice=tr_later("Raise `contextWindow` for this model in dsh's settings, to what the provider really takes."),
    weight=Weight.PROOF,
)
NOT_THE_HISTORYS_SIZE = SetupError(
    name="not-the-size",
    cause=tr_later("The error speaks of tokens, but the history is tiny, or smaller than one that was accepted."),
    advice=tr_later(
        "So the cause is probably a limit on tokens per minute, or a setting. Wait and try again, or check "
        "the model's output limit and context size."
    ),
    weight=Weight.HINT,
)
STRICT_ROLES = SetupError(
    name="strict-roles",
    cause=tr_later("The model's template takes no two user messages in a row, and dsh starts every session with two."),
    advice=tr_later("Give the server another chat template, or choose another model."),
    weight=Weight.PROOF,
)
OPTION = SetupError(
    name="option",
    cause=tr_later("The provider refuses an option of the request, such as the output limit or the reasoning effort."),
    advice=tr_later("Change or remove the option that the error names, in dsh's settings for this model."),
    weight=Weight.OVER_RULES,
    pattern=(
        rf"^{_NO_ROOM_FOR_A_REPLY}.*(?:{_COMPLAINT_BEFORE}.{{0,24}}{_OPTIONS}|{_OPTIONS}[^.]{{0,40}}{_COMPLAINT_AFTER})"
        rf"|{_NOT_ABOUT_A_MESSAGE}.*(?:(?:unsupported|unknown|unrecognized|unexpected) (?:request |keyword )?"
        r"(?:parameter|argument)|does not support (?:thinking|reasoning|parameter))"
        r"|(?:variant|role|value)\W{1,4}developer|developer\W{1,3}(?:role|is not)|unexpected message role"
    ),
    example="unsupported parameter",
    varies_by_session=True,
)
_TOOLS = SetupError(
    name="tools",
    cause=tr_later("The model or its server takes no tools, or refuses the definition of one."),
    advice=tr_later(
        "If the error names a tool, disable the plugin or MCP server that brings it. Otherwise switch tool calling on "
        "in the server, or choose a model that has it."
    ),
    pattern=(
        r"(?:not|n't|that) support (?:tool|function)|(?:tools?|tool (?:use|call\w*)|function call\w*) (?:is |are )?not "
        r"(?:supported|enabled|available)|tool.choice|requires --jinja|tool names must be unique|schema for function"
        r"|\btools[\[.]\d|too many tools|\btools\W{1,4}(?:array too long|maximum)|function_declarations"
        r"|schema conversion failed|不支持.{0,6}(?:工具|函数)"
    ),
    example="does not support tools",
    varies_by_session=True,
)
_IN_USE = SetupError(
    name="in-use",
    cause=tr_later("Another dsh process has the session open."),
    advice=tr_later(
        "Quit every dsh, desktop apps too, and start one. The lock ends with its process, so delete nothing."
    ),
    pattern=r"alreadyowned|already owned by an active",
    example="alreadyowned",
)
_ID_TAKEN = SetupError(
    name="id-taken",
    cause=tr_later("A program asked dsh for a new session under an id that exists."),
    advice=tr_later("Resume that session, or use a new id."),
    pattern=r"alreadyexistserror|session \S+ already exists|already has a persisted log",
    example="alreadyexistserror",
)
_DSH_BUG = SetupError(
    name="dsh-bug",
    cause=tr_later("dsh itself fails on some long sessions whose logs are sound."),
    advice=tr_later("Upgrade dsh. Until then, `doctor rescue SESSION` goes on in a smaller session."),
    weight=Weight.PROOF,
    pattern=(
        r"maximum call stack size|failed to fork session.{0,120}invalid string length|messagetokens.{0,40}too small"
    ),
    example="maximum call stack size",
)
PLUGIN = SetupError(
    name="plugin",
    cause=tr_later("Most likely a plugin or a preset does not fit this dsh."),
    advice=tr_later("Update or disable the plugin that the error names, or the one that you added last."),
    pattern=(
        r"failed to (?:apply loader entry|load plugins)|extension preparation failed|refusing to compose"
        r"|is not (?:a function|async iterable)|cannot read properties of undefined"
    ),
    example="failed to load plugins",
)
_FILE_SYSTEM = SetupError(
    name="file-system",
    cause=tr_later("The system refused to let dsh write a file."),
    advice=tr_later(
        "Check the free space, and that the dsh home belongs to you. If an app runs dsh for you, update it."
    ),
    pattern=r"\b(?:eacces|eperm|enospc|erofs|ebusy)\b",
    example="eacces",
)
_WEB_CONNECTION = SetupError(
    name="web-connection",
    cause=tr_later("The browser cannot reach dsh."),
    advice=tr_later("Restart dsh and reload the page. Bypass any proxy for dsh's address."),
    pattern=r"websocket closed(?! unexpectedly)|stream carrier closed|failed to fetch|transport failure for /api",
    example="stream carrier closed",
)
RATE_LIMIT = SetupError(
    name="rate-limit",
    cause=tr_later("The provider has had too many requests from you."),
    advice=tr_later("Wait and send the message again, or use another provider."),
    pattern=(
        r"rate[ _-]?limit|too many (?:concurrent )?requests|usage window|per (?:minute|min\b|hour|day)|throttl"
        rf"|{COOLDOWN}|too many tokens, please wait"
        r"|concurrency limit|resource.{1,10}exhausted|429 status code \(no body\)|限流|过于频繁|并发|速率限制"
    ),
    example="rate limit",
    comes_and_goes=True,
)
_ACCOUNT = SetupError(
    name="account",
    cause=tr_later("The API key is missing or invalid, or the account's balance, plan or region does not allow it."),
    advice=tr_later("Set the key in dsh's settings for models, or look at the account on the provider's site."),
    pattern=(
        r"api[ _-]?key|unauthori[sz]ed|authenticat|(?:access|auth\w*|bearer) token|token (?:has |is )?expired"
        r"|insufficient[ _]?(?:balance|quota|credits?|funds)|\bquota\b|_quota|credit balance|billing|payment|arrear"
        r"|(?:more|out of|enough|no remaining) credits|subscription|\bbudget\b.{0,20}exceeded|exceeded.{0,20}budget\b"
        r"|(?:usage|spend\w*) (?:limit|cap)|(?:plan|trial|tier)\b.{0,20}(?:expired|ended|exhausted|does not)"
        r"|(?:account|organi[sz]ation|workspace)\b.{0,40}(?:suspended|disabled|deactivated|verified|standing|overdue)"
        r"|(?:location|region|country|territory)\W.{0,20}not (?:supported|available|allowed)|in your (?:region|country)"
        r"|(?:not|n't) have (?:access|permission)|余额|额度|欠费|充值|套餐|密钥|令牌|实名|账[户号]"
    ),
    example="api key",
)
_MODEL = SetupError(
    name="model-setup",
    cause=tr_later("The provider or the model is not set up as the request needs, or the model is gone."),
    advice=tr_later("Choose another model, or correct this one in dsh's settings."),
    pattern=(
        r"no configured model|no adapter registered|needs an api|model_?not_?(?:found|exist|supported)"
        r"|(?:model|deployment)(?: \S+){0,3} (?:not (?:found|exist|loaded)|(?:is|are) (?:not (?:available|supported)"
        r"|no longer|unavailable|deprecated|disabled)|(?:has been|was) (?:deprecated|decommissioned|retired|removed))"
        r"|end of life|(?:not a valid|invalid|unknown|unsupported|no such|failed to load) model|no models? loaded"
        r"|no (?:endpoints found|available channel)|requires more system memory|模型.{0,12}(?:不存在|下线)|无可用渠道"
    ),
    example="model not found",
)
_PROVIDER = SetupError(
    name="provider",
    cause=tr_later("The provider failed, or sent a broken answer."),
    advice=tr_later("Send the message again in a while."),
    pattern=(
        r"overloaded|(?:service|temporarily) unavailable|bad gateway|(?:too|is|server) busy|at capacity|maintenance"
        r"|high (?:demand|traffic|load)|loading model|the server had an error while|finish_reason: (?:network_)?error"
        r"|^provider returned error\W*(?:pi_ai_error)?$|繁忙|负载"
    ),
    example="overloaded",
    comes_and_goes=True,
)
NETWORK = SetupError(
    name="network",
    cause=tr_later("dsh cannot reach the provider, or the connection stalls."),
    advice=tr_later("Check the network, the proxy, and any antivirus that scans HTTPS."),
    pattern=(
        r"econn(?:reset|refused)|etimedout|enotfound|eai_again|fetch failed|socket hang up|timed out|connection error"
        r"|idle timeout|api (?:request to|stream from) \S+ failed|transport failed|other side closed|certificate"
        r"|premature close|stream ended (?:before|without)|websocket closed unexpectedly"
    ),
    example="connection error",
    comes_and_goes=True,
)
_NO_ENTRY = SetupError(
    name="no-entry",
    cause=tr_later("The provider, or a proxy in front of it, denies access."),
    advice=tr_later("Check the key's permissions, the provider's address and the model's name in dsh's settings."),
    weight=Weight.HINT,
    codes="AUTH",
    statuses=(403, 404),
)
_BROKEN_STREAM = r"sse contains invalid|malformed server-sent|stream: tool input is invalid"

# Among those that fit, the first of the greatest weight counts. So the broad patterns come last.
SETUP_ERRORS = (
    _MODEL.by(
        Weight.PROOF,
        codes="UNKNOWN_MODEL MODEL_UNSUPPORTED NO_ADAPTER INVALID_CONFIG INVALID_MODEL_INFO INVALID_MODEL_CONTEXT",
    ),
    OPTION.by(
        Weight.PROOF,
        codes="UNSUPPORTED_REASONING_EFFORT UNSUPPORTED_OPTION INVALID_MODEL_REASONING INVALID_MODEL_MAX_TOKENS",
    ),
    _ACCOUNT.by(
        Weight.PROOF,
        codes=(
            "MISSING_CREDENTIAL INVALID_CREDENTIAL NO_CREDENTIAL_STORE ACCOUNT_QUOTA ACCOUNT_TOKEN_INVALID "
            "ACCOUNT_SIGN_IN_REQUIRED"
        ),
    ),
    *(WINDOW_TOO_SMALL, OUTPUT_LIMIT_TOO_LARGE, _DSH_BUG, NO_VISION, OPTION),
    PLUGIN.by(Weight.OVER_RULES, pattern="failed to mount", example="failed to mount"),
    _PROVIDER.by(Weight.OVER_RULES, pattern=_BROKEN_STREAM, codes="MALFORMED_RESPONSE", example="sse contains invalid"),
    structs.replace(_ACCOUNT.by(Weight.OVER_RULES), statuses=(401, 402)),
    *(_IN_USE, _ID_TAKEN, _FILE_SYSTEM, _WEB_CONNECTION, RATE_LIMIT, _TOOLS, _MODEL, _ACCOUNT),
    _ACCOUNT.by(Weight.UNLESS_A_RULE_KNOWS_IT, codes="QUOTA"),
    *(_PROVIDER, NETWORK, PLUGIN),
    # dsh makes these codes from the status, or from any digits in the text that look like one.
    structs.replace(RATE_LIMIT.by(Weight.HINT, codes="RATE_LIMIT"), statuses=(429,)),
    structs.replace(_PROVIDER.by(Weight.HINT, codes="SERVER EMPTY_RESPONSE"), statuses=range(500, 600)),
    structs.replace(NETWORK.by(Weight.HINT, codes="TRANSPORT TIMEOUT STREAM_CLOSED"), statuses=(408,)),
    _NO_ENTRY,
)
