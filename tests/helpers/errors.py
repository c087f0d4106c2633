"""Errors that a user may paste into `doctor explain`, each with its answer. The answers are model-labelled.

An answer is what the text alone can tell, whatever the cause turned out to be:

- a rule's id;
- a tuple of ids, likeliest first, if the text cannot tell between them;
- `outside:CAUSE` if no rule covers it, and it points to something outside the log;
- `unknown` if it is a refusal that gives no reason;
- `wrapper` if the text is only what dsh puts around a cause.

FROM_DSH holds what dsh or a provider says of the sample logs, and messages put together from dsh's source.
FROM_REPORTS holds what users pasted in public, each below its source; a number in deepseek-ai/deepseek-harness is a
discussion's. Ids, paths, names and hosts are made up, and long stack traces are cut short.
"""

_BACK = ("seq-collision", "two-branches", "misnumbered-row")
_FORWARD = ("seq-hole", "misnumbered-row")
_TRANSPORT = ("missing-attachment", "image-reference", "upload-deadlock")
_STREAM = ("missing-attachment", "image-reference")

FROM_DSH = [
    # The file
    ("corrupt Zstandard session log: frame at byte 13987 failed validation", "damaged-frame"),
    ("corrupt Zstandard session log: header frame failed validation", "damaged-frame"),
    ("corrupt Zstandard session log: invalid frame magic at byte 17398", ("zero-tail", "damaged-frame")),
    ("corrupt Zstandard session log: first frame is not exactly one header line", ("header-frame", "missing-header")),
    (
        "corrupt Zstandard session log: complete frame contains a torn JSONL record",
        ("seq-collision", "missing-newline"),
    ),
    ("corrupt session log: header line is not valid JSON", "editor-debris"),
    ("corrupt session log: unparsable committed event at line 12", ("bad-line", "editor-debris")),
    # The store. The first two are what `encodingMismatch` throws, which quotes the path as JSON.
    (
        'session artifact "sessions/--home-ada-demo--/session-demo/session.v3.jsonl" uses .jsonl, but this backend '
        'is configured for compression "zstd"; use a separate root or select the matching compression mode',
        ("stray-log", "plain-store"),
    ),
    (
        'session artifact "C:\\\\Users\\\\ada\\\\.dsh\\\\sessions\\\\--D-demo--\\\\'
        'session-0a1b2c3d-4e5f-4a6b-8c7d-9e0f1a2b3c4d\\\\session.jsonl" uses .jsonl, but this backend is configured '
        'for compression "zstd"; use a separate root or select the matching compression mode',
        ("stray-log", "plain-store"),
    ),
    (
        'corrupt session log "sessions/--home-ada-demo--/session-demo.bak/session.v3.jsonl.zstd": header id '
        '"session-demo" and cwd identify "sessions/--home-ada-demo--/session-demo/session.v3.jsonl.zstd"',
        "copied-folder",
    ),
    (
        'corrupt session log "sessions/--home-ada-demo-renamed--/session-demo/session.v4.jsonl.zstd": header id '
        '"session-demo" and cwd identify "sessions/--home-ada-demo--/session-demo/session.v4.jsonl.zstd"',
        "misplaced-folder",
    ),
    (
        'duplicate JSONL session id "session-0a1b2c3d-4e5f-4a6b-8c7d-9e0f1a2b3c4d" appears in multiple project '
        "directories",
        "duplicate-session-id",
    ),
    ('working-directory: directory does not exist: "/home/ada/demo"', "missing-workspace"),
    ("spawn bash ENOENT", "missing-workspace"),
    (
        'session "session-0a1b2c3d-4e5f-4a6b-8c7d-9e0f1a2b3c4d" uses log format v4, but this harness reads only v3: '
        "the log was written by a newer harness — upgrade the harness to open it (raw log: /home/ada/.dsh/sessions/"
        "--home-ada-demo--/session-0a1b2c3d-4e5f-4a6b-8c7d-9e0f1a2b3c4d/session.v4.jsonl.zstd)",
        "newer-format",
    ),
    # Seqs that jump back, in dsh's three wordings: bare, then wrapped
    ("corrupt session log: seq gap in committed region at line 69 (expected 193, got 189)", _BACK),
    ("released Session row 68 has seq gap (expected 193, got 189)", _BACK),
    (
        "corrupt session log: invalid committed event at line 37: released v2 row 36 has seq gap (expected 36, got 14)",
        _BACK,
    ),
    (
        'Failed to load history: failed to observe session "session-0a1b2c3d-4e5f-4a6b-8c7d-9e0f1a2b3c4d": corrupt '
        "session log: seq gap in committed region at line 69 (expected 193, got 189) (gateway/internal)",
        _BACK,
    ),
    (
        'Failed to load history: stored session "session-0a1b2c3d-4e5f-4a6b-8c7d-9e0f1a2b3c4d" is corrupt: session '
        '"session-0a1b2c3d-4e5f-4a6b-8c7d-9e0f1a2b3c4d": stored log is corrupt: SessionFormatError: released Session '
        "row 68 has seq gap (expected 193, got 189) (raw log: /home/ada/.dsh/sessions/--home-ada-demo--/"
        "session-0a1b2c3d-4e5f-4a6b-8c7d-9e0f1a2b3c4d/session.jsonl.zstd) (gateway/internal)",
        _BACK,
    ),
    (
        '历史加载失败：stored session "session-0a1b2c3d-4e5f-4a6b-8c7d-9e0f1a2b3c4d" is corrupt: session '
        '"session-0a1b2c3d-4e5f-4a6b-8c7d-9e0f1a2b3c4d": stored log is corrupt: Error: corrupt session log: invalid '
        "committed event at line 37: released v2 row 36 has seq gap (expected 36, got 14) (raw log: /home/ada/.dsh/"
        "sessions/--home-ada-demo--/session-0a1b2c3d-4e5f-4a6b-8c7d-9e0f1a2b3c4d/session.v4.jsonl.zstd)（gateway/"
        "internal）",
        _BACK,
    ),
    # Seqs that jump forward
    ("corrupt session log: seq gap in committed region at line 69 (expected 193, got 205)", _FORWARD),
    ("released Session row 68 has seq gap (expected 193, got 205)", _FORWARD),
    (
        "corrupt session log: invalid committed event at line 37: released v2 row 36 has seq gap (expected 36, got 41)",
        _FORWARD,
    ),
    (
        'resume failed for session "session-0a1b2c3d-4e5f-4a6b-8c7d-9e0f1a2b3c4d": Error: corrupt session log: seq '
        "gap in committed region at line 69 (expected 193, got 205)",
        _FORWARD,
    ),
    (
        '历史加载失败：stored session "session-0a1b2c3d-4e5f-4a6b-8c7d-9e0f1a2b3c4d" is corrupt: session '
        '"session-0a1b2c3d-4e5f-4a6b-8c7d-9e0f1a2b3c4d": stored log is corrupt: SessionFormatError: released Session '
        "row 68 has seq gap (expected 193, got 205) (raw log: C:\\Users\\ada\\.dsh\\sessions\\--D-demo--\\"
        "session-0a1b2c3d-4e5f-4a6b-8c7d-9e0f1a2b3c4d\\session.jsonl.zstd)（gateway/internal）",
        _FORWARD,
    ),
    (
        'Failed to load history: stored session "session-0a1b2c3d-4e5f-4a6b-8c7d-9e0f1a2b3c4d" is corrupt: session '
        '"session-0a1b2c3d-4e5f-4a6b-8c7d-9e0f1a2b3c4d": stored log is corrupt: Error: corrupt session log: invalid '
        "committed event at line 100: released v2 row 99 has seq gap (expected 99, got 104) (raw log: /home/ada/.dsh/"
        "sessions/--home-ada-demo--/session-0a1b2c3d-4e5f-4a6b-8c7d-9e0f1a2b3c4d/session.v4.jsonl.zstd) "
        "(gateway/internal)",
        _FORWARD,
    ),
    # Single rows
    ("invalid persisted inbox splice at session seq 193", "inbox-splice"),
    ("session event at seq 181 message must have tool source", "empty-call-id"),
    ("released tool-call-chunks row 48 id and optional name must be strings", "empty-call-id"),
    (
        "format v3 tool/result at seq 30 requires exactly one tool-result wrapper matching its tool source",
        "empty-call-id",
    ),
    ("session event at seq 34 lacks an identified message", "message-id"),
    ("seed assistant/message at index 24 has invalid settlement fields", "missing-stream"),
    ("session event at seq 35 message must contain one tool-result block", "string-result"),
    ("format v3 tool/result at seq 35 tool-result content must be an array", "string-result"),
    ("format v4 message requires a producer-owned source kind", "plugin-source"),
    ("subagent/descriptor 196 uses unsupported descriptor version 2", "descriptor-version"),
    ('permission/preset 0 data has unexpected member "origin"', "preset-origin"),
    ("cannot safely transform unclassified message source", "source-kind"),
    ('agent/inbox/spliced 171 inserted message source has unexpected member "batchId"', "source-members"),
    ("user/message 11 source summary requires notice form", "source-members"),
    ('assistant/message 187 message content[0] has unexpected member "thoughtSignature"', "thought-signature"),
    (
        'session "session-demo" contains event type "cost-meter/usage" (seq 168) unknown to this harness and not '
        "marked ignorable; refusing to interpret the log — it was likely written by a newer harness",
        "unknown-event",
    ),
    (
        'format v0 contains unknown historical event type "cost-meter/usage" at seq 168; migration refuses unknown '
        "historical events even when ignorable",
        "unknown-event",
    ),
    ('format v3 contains unknown event type "cost-meter/usage" at seq 27', "unknown-event"),
    ("assistant/message 610 turn must be a non-negative safe integer", "null-step-marker"),
    (
        "/compact failed: token meter: assistant/message at seq 610 has no matching step/start event",
        ("null-step-marker", "turn-structure"),
    ),
    # Turns, steps and calls
    (
        'session "session-demo" contains malformed pre-react-loop turn/end at seq 2',
        ("turn-structure", "turn-end-reason"),
    ),
    ("tool/ptc-dispatch-start is outside an open turn", "late-event"),
    (
        "format v2 surface before first step cannot acquire a system head without changing chronology",
        "prompt-before-step",
    ),
    ("system/message requires a protected first surface head", "system-head"),
    ("step/end leaves unresolved tool call call_0004_33541", ("dangling-call", "misplaced-result")),
    ("An assistant message with 'tool_calls' must be followed by tool messages", ("dangling-call", "misplaced-result")),
    ("DeepSeek Messages tool calls need immediate results", ("dangling-call", "misplaced-result")),
    ("DeepSeek Messages tool result has no matching call", ("orphan-result", "bad-replacement")),
    ("tool/result call_0004_43255 is not the exact TOOL_NOT_STARTED repair", "inexact-repair"),
    ("Duplicate value for 'tool_call_id'", "duplicate-call-id"),
    ("assistant/message repeats advertised tool call call_0", "duplicate-call-id"),
    ("PTC dispatch repeats subCallId", "duplicate-subcall-id"),
    ("llm/retry skips its policy attempt sequence", "retry-chain"),
    ("assistant/message 165 chunk references are not one complete ordered attempt", "chunk-provenance"),
    ("seed assistant/message at index 22 replay state disagrees with its embedded stream", "stream-mismatch"),
    # The next request. dsh says the first two of a broken connection too.
    ("DeepSeek Messages transport failed", _TRANSPORT),
    ("DeepSeek API stream from https://api.example.com failed", _STREAM),
    ("Stored attachment metadata does not match its reference.", "image-reference"),
    ("'url' field must be a base64 encoded image.", "rejected-image"),
    ("Failed to parse the request body as JSON: lone leading surrogate in hex escape", "lone-surrogate"),
    (
        "tool call arguments are not JSON: Unterminated string starting at: line 1 column 35 (char 34)",
        "invalid-arguments",
    ),
    (
        "messages.3.1: `tool_use` ids were found without `tool_result` blocks immediately after: call_0001_39177.",
        "text-after-call",
    ),
    ("The `reasoning_content` in the thinking mode must be passed back to the API.", "missing-reasoning"),
    ("The `content[].thinking` in the thinking mode must be passed back to the API.", "missing-reasoning"),
    (
        'OpenAI API error (400): {"type":"invalid_request_error","message":"The `reasoning_text` in the thinking '
        'mode must be passed back to the API."}',
        "foreign-reasoning",
    ),
    ("messages.6: `tool_addition` blocks can only be in `system` messages", "rejected-tool-addition"),
    ("tools: at least one tool must have defer_loading=false. All tools cannot be deferred.", "rejected-tool-addition"),
    (
        "This model's maximum context length is 8000 tokens. However, you requested 11171 tokens. Please reduce the "
        "length of the messages.",
        "oversize-history",
    ),
    ("Compaction could not produce a useful summary. The attempt is recorded in the session log.", "oversize-history"),
    ("Content Exists Risk", "repeated-provider-error"),
    ("DeepSeek Messages cannot represent user/tool-result content chart", "unsupported-content"),
    ("DeepSeek Messages request failed (413)", ("upload-deadlock", "oversize-history")),
    ("Error: Jinja Exception: System message must be at the beginning.", "system-in-history"),
    ("Error: Jinja Exception: This model only supports single tool-calls at once!", "parallel-calls"),
    (
        "500: conversation roles must alternate user and assistant roles except for tool calls and results.",
        ("turn-ends-on-tool-result", "message-after-result"),
    ),
    ("Tool call id was call_0017_43891 but must be a-z, A-Z, 0-9, with a length of 9.", "call-id-shape"),
    ("invalid string: surrogate U+D800..U+DBFF must be followed by U+DC00..U+DFFF", "lone-surrogate"),
    ("API error (400): Output of tool call should be 'Input text'", "rejected-image"),
    ("session event at seq 4 message must have system-prompt source", "system-source"),
    (
        'failed to project session "session-demo": [ { "expected": "number", "code": "invalid_type", "path": '
        '[ "outputTokens" ] } ]',
        "refused-value",
    ),
    # The web client. Its key is the length of the kind, a colon, the kind, and the id.
    ("conversation Context 9:tool-callcall_0 received more than one start Match", "reused-call-id"),
    ("conversation Context 9:tool-callcall_0 received an update before its start Match", "reused-call-id"),
    (
        "conversation Context 13:input-message0a1b2c3d-4e5f-4a6b-8c7d-9e0f1a2b3c4d received more than one start Match",
        "repeated-id",
    ),
    ("conversation Context 7:commandcmd-1 received more than one start Match", "repeated-id"),
    # The log is not at fault
    ('Model "deepseek-v4-flash" does not support image input.', "outside:no-vision"),
    ('DeepSeek model "deepseek-v4-flash" does not accept image input.', "outside:no-vision"),
    ("DeepSeek Messages image input requires a vision model and attachment service", "outside:no-vision"),
    ("The current model does not support images; switch to a model that does", "outside:no-vision"),
    (
        'resume failed for session "session-0a1b2c3d-4e5f-4a6b-8c7d-9e0f1a2b3c4d": SessionAlreadyOwnedError: session '
        '"session-0a1b2c3d-4e5f-4a6b-8c7d-9e0f1a2b3c4d" is already owned by an active write handle',
        "outside:in-use",
    ),
    (
        'llm-deepseek: no API key for provider route "deepseek-official"; store DEEPSEEK_API_KEY through the '
        "credentials service (the web Models page writes it), or export DEEPSEEK_API_KEY in the launching environment",
        "outside:account",
    ),
    ("DeepSeek Messages stream idle timeout", "outside:network"),
    ('pi-ai provider "acme" has no configured model "acme-large"', "outside:model-setup"),
    ('provider "acme" model "acme-large" does not support reasoning effort "max"', "outside:option"),
    (
        'SessionAlreadyExistsError: session "session-0a1b2c3d-4e5f-4a6b-8c7d-9e0f1a2b3c4d" already exists',
        "outside:id-taken",
    ),
    # Wrappers whose cause was cut off
    ("failed validation", "wrapper"),
    ('stored session "session-0a1b2c3d-4e5f-4a6b-8c7d-9e0f1a2b3c4d" failed validation', "wrapper"),
    ('历史加载失败：stored session "session-0a1b2c3d-4e5f-4a6b-8c7d-9e0f1a2b3c4d" is corrupt', "wrapper"),
    ('Failed to load history: failed to observe session "session-0a1b2c3d-4e5f-4a6b-8c7d-9e0f1a2b3c4d"', "wrapper"),
    (
        "source v0 artifact remains unchanged (raw log: /home/ada/.dsh/sessions/--home-ada-demo--/"
        "session-0a1b2c3d-4e5f-4a6b-8c7d-9e0f1a2b3c4d/session.jsonl.zstd) (gateway/internal)",
        "wrapper",
    ),
    ("Session migration from v3 to v4 refuses the transformed artifact", "wrapper"),
    ("本轮运行失败", "wrapper"),
]

FROM_REPORTS = [
    # dataelement/dsh-desktop#97
    (
        '历史加载失败：history unavailable for session "session-0a1b2c3d-4e5f-4a6b-8c7d-9e0f1a2b3c4d": Error: '
        "corrupt session log: seq gap in committed region at line 6296 (expected 66058, got 66054)（internal）",
        _BACK,
    ),
    # dataelement/dsh-desktop#114
    (
        'history unavailable for session "session-0a1b2c3d-...": Error: corrupt session log:\n'
        "seq gap in committed region at line 11331 (expected 203412, got\n"
        "203408)",
        _BACK,
    ),
    # dataelement/dsh-desktop#178
    (
        'history unavailable for session \\"...\\": Error: corrupt session log: seq gap in committed region at line '
        "6296 (expected 66058, got 66054)",
        _BACK,
    ),
    # anywhere-labs/dsh-desktop#13
    (
        'history unavailable for session "session-0a1b2c3d-4e5f-4a6b-8c7d-9e0f1a2b3c4d": Error: corrupt session log: '
        "seq gap in committed region at line 1028 (expected 12090, got 3)",
        _BACK,
    ),
    ("internal: resume failed for session ...", "wrapper"),
    # openma-ai/deepseek-harness-acp#17
    ("Internal error: corrupt session log: seq gap in committed region at line 126 (expected 581, got 580)", _BACK),
    # bowenliang123/dsh-context#81
    (
        '[W] [dsh-context] dsh-context: projection backfill skipped "session-0a1b2c3d-4e5f-4a6b-8c7d-9e0f1a2b3c4d"\n'
        '    (SessionPersistenceCorruptionError: session "session-0a1b2c3d-…": stored log is corrupt:\n'
        "     released Session row 5144 has seq gap (expected 84830, got 84826)\n"
        "     (raw log: C:\\Users\\<user>\\.dsh\\sessions\\--<workspace>--\\session-0a1b2c3d-…\\session.jsonl.zstd))",
        _BACK,
    ),
    # TOBYCAI/dsh-sessions-manager#3, which gives the second number apart
    ("corrupt session log: seq gap in committed region at line 1 (expected 0, got 201771)", _FORWARD),
    # ccch1mneyyy/dsh-TUI#300
    (
        "corrupt session log: seq gap in committed region",
        ("seq-collision", "two-branches", "seq-hole", "misnumbered-row"),
    ),
    # yjh051108/dsh-routing-suite#96
    (
        '历史加载失败：failed to observe session "session-0a1b2c3d-4e5f-4a6b-8c7d-9e0f1a2b3c4d": corrupt Zstandard '
        "session log: first frame is not exactly one header line（gateway/internal）",
        ("header-frame", "missing-header"),
    ),
    # CherryHQ/cherry-studio#19322
    (
        "JsonRpcResponseError: corrupt Zstandard session log:\n"
        "first frame is not exactly one header line\n"
        "  at JsonRpcLineTransport.handleIncomingResponse\n"
        "  (@deepseek-ai/dsh-sdk-protocol/lib/index.js:219:19)",
        ("header-frame", "missing-header"),
    ),
    # myYangyunfan/dsh_desktop#113. At byte 0 it cannot be a tail of zeros.
    (
        "Error: dsh: plugin tree failed to load: failed to apply loader entry include (cordis:include): failed to "
        "apply loader entry workspace (@deepseek-ai/dsh-workspace): corrupt Zstandard session log: invalid frame "
        "magic at byte 0\n"
        "Error: corrupt Zstandard session log: invalid frame magic at byte 0\n"
        "    at scanZstdFrames "
        "(file:///D:/Apps/node_modules/@deepseek-ai/dsh-session-persistence-jsonl/lib/index.js:513:57)\n"
        "    at Proxy.readFirstZstdLine "
        "(file:///D:/Apps/node_modules/@deepseek-ai/dsh-session-persistence-jsonl/lib/index.js:1318:19)",
        ("header-frame", "damaged-frame", "missing-header"),
    ),
    # anywhere-labs/dsh-desktop#1031
    ("corrupt session log: first line is not a session header", ("missing-header", "bad-header")),
    # DSH-EAC/DSH-Desktop-EAC#77
    ("encodingMismatch", ("stray-log", "plain-store")),
    # woaiys3/deepseek-harness-android-app#27
    (
        "Error: dsh: plugin tree failed to load: failed to apply loader entry include (cordis:include): failed to "
        "apply loader entry workspace (@deepseek-ai/dsh-workspace): domain 'workspace': stored record "
        "'0a1b2c3d-4e5f-4a6b-8c7d-9e0f1a2b3c4d' in table 'workspaces' does not match its schema\n"
        "\n"
        "ZodError: [\n"
        "  {\n"
        '    "expected": "string",\n'
        '    "code": "invalid_type",\n'
        '    "path": ["updatedAt"],\n'
        '    "message": "Invalid input: expected string, received number"\n'
        "  }\n"
        "]",
        "broken-workspace-list",
    ),
    # Moeblack/dsh-message-edit#19
    (
        '历史加载失败：history unavailable for session "session-0a1b2c3d-4e5f-4a6b-8c7d-9e0f1a2b3c4d": '
        'SessionFormatUnsupportedError: session "session-0a1b2c3d-4e5f-4a6b-8c7d-9e0f1a2b3c4d" contains event type '
        '"message-edit/version" (seq 5) unknown to this harness and not marked ignorable; refusing to interpret the '
        "log — it was likely written by a newer harness (raw log: /home/ada/.dsh/sessions/--home-ada-demo--/"
        "session-0a1b2c3d-4e5f-4a6b-8c7d-9e0f1a2b3c4d/session.jsonl.zstd)（internal）",
        "unknown-event",
    ),
    # MichengAI/dsh-codex-desktop#19
    (
        '历史加载失败：failed to observe session "im:qq_0a1b:dm:1700000000000:0A1B2C": session '
        '"im:qq_0a1b:dm:1700000000000:0A1B2C" contains event type "web/keenable-search-request" (seq 1520) unknown '
        "to this harness and not marked ignorable; refusing to interpret the log — it was likely written by a newer "
        "harness (raw log: C:\\Users\\ada\\.dsh\\sessions\\--D-demo--\\"
        "im~003Aqq_0a1b~003Adm~003A1700000000000~003A0A1B2C\\session.v3.jsonl.zstd)（gateway/internal）",
        "unknown-event",
    ),
    # Han-1413141/dsh-cost-meter#140
    (
        'failed to observe session "session-xxx": session "session-xxx" contains event type\n'
        '"cost-meter/native-search-usage" (seq 678054) unknown to this harness and not marked\n'
        "ignorable; refusing to interpret the log — it was likely written by a newer harness\n"
        "(gateway/internal)",
        "unknown-event",
    ),
    # kelai141/dsh-mobile-apk#116
    (
        '历史加载失败：history unavailable for session "session-0a1b2c3d-4e5f-4a6b-8c7d-9e0f1a2b3c4d": '
        'SessionPersistenceCorruptionError: stored session "session-0a1b2c3d-4e5f-4a6b-8c7d-9e0f1a2b3c4d" failed '
        "validation: Error: session event at seq 790 message must have tool source（internal）",
        "empty-call-id",
    ),
    # xintaofei/deepseek-acp#2
    (
        "Internal error: {\n"
        '  "details": "stored session \\"0a1b2c3d-…\\" failed validation:\n'
        '              Error: session event at seq 5320 message must have tool source"\n'
        "}",
        "empty-call-id",
    ),
    ('"content": [{"type": "text", "text": "Error: unknown tool \\"\\""}],', "empty-call-name"),
    # multica-ai/multica#8268
    ('ToolNotFoundError: unknown tool ""', "empty-call-name"),
    # PerryLink/dsh-local-ai#1
    ("Failed to load history: …\ntool-call received more than one start", "reused-call-id"),
    # bowenliang123/dsh-context#51
    (
        '历史加载失败：stored session "session-0a1b2c3d-xxxx" is corrupt: stored session "session-0a1b2c3d-xxxx" '
        "failed validation: Error: session event at seq 168267 lacks an identified message（gateway/internal）",
        "message-id",
    ),
    # xiaobright/dsh-anchored-standard#78
    (
        'Failed to load history: history unavailable for session "…":\n'
        'SessionPersistenceCorruptionError: stored session "…" failed validation:\n'
        "Error: session event at seq N lacks an identified message (internal)",
        "message-id",
    ),
    # caoyiwei850/dsh-ssh-ops#2. The first was translated, apparently by the browser.
    (
        "历史加载失败：历史不可用 session “session-0a1b2c3d-4e5f-4a6b-8c7d-9e0f1a2b3c4d”： "
        "SessionPersistenceCorruptionError： stored session “session-0a1b2c3d-4e5f-4a6b-8c7d-9e0f1a2b3c4d” "
        "验证失败： 错误：序列1512的会话事件必须包含一个工具-结果块（内部）",
        "string-result",
    ),
    ("重试模型请求（2/2）重试延迟：938ms 失败原因：DeepSeek API stream from https://api.example.com failed", _STREAM),
    ('preset "standard" failed to mount - prompt section "deployment:persona" is already registered', "outside:plugin"),
    # Nwflower/dsh-chat-import#41
    ("seed assistant/message at index 4 has invalid settlement fields", "missing-stream"),
    # Nwflower/dsh-chat-import#38
    (
        "agents.create 失败，回退 sessionPersistence: invalid seed event at index 6:\n"
        'session event "assistant/message" sourceEventSeqs must densely contain non-negative safe integers',
        "downgrade",
    ),
    # Tyan66666/billion-context-dsh#163. The row was refused as it was written, so this log never held it.
    ("本轮运行失败 format v4 message requires a producer-owned source kind", "plugin-source"),
    # yjh051108/dsh-agi-harness#18
    ("Cannot read properties of undefined (reading 'kind')", "queued-without-source"),
    # wingsky-1/dsh-plugin-hub#723
    (
        '历史加载失败：failed to observe session "session-0a1b2c3d-4e5f-4a6b-8c7d-9e0f1a2b3c4d":\n'
        "    cannot safely transform unclassified message source;\n"
        "    source v0 artifact remains unchanged\n"
        "    (raw log: C:\\Users\\ada\\.dsh\\sessions\\--D-demo--\\session-0a1b2c3d-4e5f-4a6b-8c7d-9e0f1a2b3c4d\\"
        "session.jsonl.zstd)（gateway/internal）",
        "source-kind",
    ),
    # omdsh-dev/dsh-llm-fallbacks#115
    (
        '历史加载失败：failed to observe session "…": cannot safely transform unclassified\n'
        "message source; source v0 artifact remains unchanged (raw log: …/session.jsonl.zstd)",
        "source-kind",
    ),
    # omdsh-dev/dsh-mnemon#251
    (
        '历史加载失败：failed to observe session "session-0a1b2c3d-4e5f-4a6b-8c7d-9e0f1a2b3c4d": '
        "dsh-session-format-v0-to-v1 refuses this format v0 Session: user/message 19 source summary requires notice "
        "form; source v0 artifact remains unchanged (raw log: C:\\Users\\ada\\.dsh\\sessions\\--D-demo--\\"
        "session-0a1b2c3d-4e5f-4a6b-8c7d-9e0f1a2b3c4d\\session.jsonl.zstd)（gateway/internal）",
        "source-members",
    ),
    # flizzywine/dsh-tavern#71
    (
        '历史加载失败：failed to observe session "session-<uuid>": @deepseek-ai/dsh-session-format-v0-to-v1\n'
        'refuses this format v0 Session: user/message 4 source has unexpected member "fixedSystemText";\n'
        "source v0 artifact remains unchanged\n"
        "(raw log: .../sessions/--<escaped-cwd>--/session-<uuid>/session.jsonl.zstd)\n"
        "（gateway/internal）",
        "source-members",
    ),
    # anywhere-labs/dsh-desktop#945
    (
        '历史加载失败：failed to observe session "<session-id>"：\n'
        "@deepseek-ai/dsh-session-format-v0-to-v1 refuses this format v0 Session:\n"
        'permission/preset 0 data has unexpected member "origin";\n'
        "source v0 artifact remains unchanged",
        "preset-origin",
    ),
    # anywhere-labs/dsh-desktop#939
    ('...: user/message 15 source lacks required member "changes"', "legacy-shape"),
    # Walvez/dsh-codex-sync#2
    (
        'Failed to load history: failed to observe session "codex-0a1b2c3d-4e5f-4a6b-8c7d-9e0f1a2b3c4d": format v2 '
        "surface before first step cannot acquire a system head without changing chronology; source v0 artifact "
        "remains unchanged (raw log: /Users/ada/Library/Application Support/dsh-desktop/harness/sessions/"
        "--Volumes-Disk-demo--/codex-0a1b2c3d-4e5f-4a6b-8c7d-9e0f1a2b3c4d/session.jsonl.zstd) (gateway/internal)",
        "prompt-before-step",
    ),
    # deepseek-ai/deepseek-harness#8125
    (
        "SessionFormatUnsupportedError: Session migration from v3 to v4 refuses the transformed artifact: "
        "system/message requires a protected first surface head",
        "system-head",
    ),
    # SiriLee/dsh-rewind#4
    (
        "token meter: assistant/message at seq 389859 has no matching step/start event",
        ("null-step-marker", "turn-structure"),
    ),
    # ysr666/dsh-vision-router#247
    (
        "conversation Context 13:input-messagevision-router-structured-guard-stop-1 received more than one start "
        "Match（internal）",
        "repeated-id",
    ),
    # ccch1mneyyy/dsh-TUI#434
    (
        "conversation Context 13:input-message instruction-hint-session-xxx received more than one start "
        "Match（internal）",
        "repeated-id",
    ),
    # anywhere-labs/dsh-desktop#871
    (
        'resume failed for session "session-0a1b2c3d-4e5f-4a6b-8c7d-\n'
        '9e0f1a2b3c4d": RemoteError: agent-presets: preset "code" not found\n'
        "(available: standard, ptc, minimal, cordis) (gateway/internal)",
        "missing-preset",
    ),
    # myYangyunfan/dsh_desktop#141
    (
        'agent-presets: preset "router-standard" not found (available: standard, code, minimal, cordis)',
        "missing-preset",
    ),
    # myYangyunfan/dsh_desktop#147
    (
        "本轮运行失败Cannot read properties of undefined (reading 'prepare') UNKNOWN",
        ("scheduler-crash", "dangling-call"),
    ),
    # deepseek-ai/deepseek-harness#1695
    (
        'reason: {"kind":"error","error":{"message":"Cannot read properties of undefined (reading '
        '\'prepare\')","code":"UNKNOWN"}}',
        ("scheduler-crash", "dangling-call"),
    ),
    # deepseek-ai/deepseek-harness#4843
    ("insufficient tool messages following tool_calls message", ("dangling-call", "misplaced-result")),
    # anywhere-labs/dsh-desktop#635
    (
        '本轮运行失败400: {"message":"The `reasoning_content` in the thinking mode must be passed back to the '
        'API.","type":"invalid_request_error","param":"","code":"invalid_request_error"}',
        "missing-reasoning",
    ),
    # anywhere-labs/dsh-desktop#1018: its body, and its title, which lost the backticks
    (
        'OpenAI API error (400): {"message":"The `reasoning_text` in the thinking mode must be passed back to the '
        'API.","type":"invalid_request_error","param":null,"code":"invalid_request_error"}',
        "foreign-reasoning",
    ),
    ("The reasoning_text in the thinking mode must be passed back to the API.", "foreign-reasoning"),
    # awesome-dsh-plugin/awesome-dsh-plugin#5229
    ("content or tool_calls must be set", "reasoning-only-reply"),
    # humanfia/humanize2#15
    (
        "DeepSeek Harness turn did not complete: This model's maximum context length is 1048576 tokens. However, you "
        "requested 1054143 tokens (798143 in the messages, 256000 in the completion). Please reduce the length of "
        "the messages or completion.",
        "oversize-history",
    ),
    # deepseek-ai/deepseek-harness#5445
    ("Content Exists RiskINVALID_REQUEST", "repeated-provider-error"),
    # deepseek-ai/deepseek-harness#12626
    ("DeepSeek Messages request failed (400)", "unknown"),
    # Aa728848/dsh-chatgpt-subscription#1
    (
        'Codex request failed (400): { "error": { "message": "Invalid \'input[2].call_id\': string too long. '
        'Expected a string with maximum length 64, but got a string with length 83 instead.", "type": '
        '"invalid_request_error", "param": "input[2].call_id", "code": "string_above_max_length" } }',
        "call-id-shape",
    ),
    # deepseek-ai/deepseek-harness#14855
    ("AttachmentError('File attachment object is missing.', 'ATTACHMENT_NOT_FOUND')", "missing-attachment"),
    # xuzhunzhi/dsh-fix-attachments, docs/upstream-issue.md
    (
        '{"type":"turn/end","data":{"reason":{"kind":"error","error":{ "message":"DeepSeek Messages transport '
        'failed","code":"TRANSPORT"}}}}',
        _TRANSPORT,
    ),
    # deepseek-ai/deepseek-harness#6987. There it was the network, which the text cannot tell.
    ("本轮运行失败DeepSeek Messages transport failed", _TRANSPORT),
    # V1ki/dsh-plugin-subscriptions#54
    ("本轮运行失败API key is invalid", "outside:account"),
    # anywhere-labs/dsh-desktop#760
    ("API 密钥无效", "outside:account"),
    # deepseek-ai/deepseek-harness#5438
    ("Insufficient Balance / QUOTA", "outside:account"),
    # FishBottle7/opencode2dsh#5
    (
        '429: {"type":"FreeUsageLimitError","message":"Rate limit exceeded. Please try again later."}',
        "outside:rate-limit",
    ),
    # xqicxx/dsh-telegram#39
    ("❌ 429 status code (no body)", "outside:rate-limit"),
    # Mars-Sea/dsh-commandcode-provider#54
    ("llm-commandcode: all 1 Command Code account(s) have exhausted their usage window", "outside:rate-limit"),
    # flaqai/open-deepseek-harness-desktop#24
    ("This turn failedDeepSeek API request to https://api.example.com failed", "outside:network"),
    # anywhere-labs/dsh-desktop#400
    ("重试延迟：930ms\n失败原因：pi-ai stream idle timeout after 300000ms", "outside:network"),
    # Danceiny/gotry#289
    ("Request timed out.", "outside:network"),
    # HsiangNianian/dsh-auto-continue#19
    (
        '本轮运行失败500 {"error":{"message":"Upstream rejected the request as '
        'invalid","type":"invalid_request_error"},"type":"error"}',
        "outside:provider",
    ),
    # deepseek-ai/deepseek-harness#8920
    ("本轮运行失败DeepSeek Messages stream: tool input is invalid JSON", "outside:provider"),
    # anywhere-labs/dsh-desktop#1133
    ('StrataGate model call failed [NO_ADAPTER]: no adapter registered for provider "acme"', "outside:model-setup"),
    # anywhere-labs/dsh-desktop#733
    (
        'provider "acme" model "glm-5.3-flash" needs an api; the installed catalog does not describe it, so set the '
        "route's api to the wire protocol its endpoint speaks",
        "outside:model-setup",
    ),
    # hytime/dsh-thinking-effort#4
    (
        '400: {"message":"Unexpected message role.","type":"BadRequestError","param":null,"code":400}',
        "outside:option",
    ),
    # ysr666/dsh-vision-router#13
    (
        "本轮运行失败 — The DeepSeek chat-completions adapter does not support image content. (`UNSUPPORTED_CONTENT`)",
        "outside:no-vision",
    ),
    # ysr666/dsh-vision-router#74
    ('pi-ai model "deepseek-v4-flash" does not support image input  (code: UNSUPPORTED_CONTENT)', "outside:no-vision"),
    # MichengAI/dsh-codex-desktop#16
    ("当前模型不支持图片，请切换支持图片的模型", "outside:no-vision"),
    # PerryLink/dsh-local-ai#5
    (
        'Error: cannot read "/home/ada/shot.png" as an image:\nmodel "qwen3.8-local" does not declare image support',
        "outside:no-vision",
    ),
    # MochiNek0/dsh-desktop#5
    ('resume failed session "xxx": Session AlreadyOwnedError', "outside:in-use"),
    # PlutoKeating/dsh-lark-bot#61
    (
        '⚠ agent 失败：session "session-0a1b2c3d4e5f4a6b8c7d9e0f1a2b3c4d" already has\n'
        "  a persisted log on disk that does not match this live session (id collision)",
        "outside:id-taken",
    ),
    # kelai141/dsh-mobile-apk#156
    (
        'gateway/internal: resume failed for session "session-<id>":\n'
        "Error: EACCES: permission denied,\n"
        "link '.../session.migration.<token>.tmp' -> '.../session.v3.jsonl.zstd'",
        "outside:file-system",
    ),
    # slywalker2006/dsh-passwords#29
    ("历史加载失败：api gateway: Remote stream WebSocket closed（gateway/internal）", "outside:web-connection"),
    # Nyasers/dsh-hanako#125
    ("历史加载失败：DSH stream carrier closed（gateway/internal）", "outside:web-connection"),
    # anywhere-labs/dsh-desktop#977
    ("加载提供方目录失败: client api: llm/listConfigurableProviders failed: Failed to fetch", "outside:web-connection"),
    # xmanrui/dsh-im#187
    ("transport failure for /api/dsh-im/feishu: HTTP 403", "outside:web-connection"),
    # bowenliang123/dsh-context#43
    (
        '历史加载失败：history unavailable for session "session-0a1b2c3d-4e5f-4a6b-8c7d-9e0f1a2b3c4d": TypeError: '
        "Cannot read properties of undefined (reading 'parse')（internal）",
        "outside:plugin",
    ),
    # omdsh-dev/dsh-mnemon#114
    (
        '{"code":"internal","message":"history unavailable for session "<sessionId>": TypeError: Cannot read '
        "properties of undefined (reading 'parse')\"}",
        "outside:plugin",
    ),
    # MichengAI/dsh-archive-manager#21
    (
        'failed to project session "session-xxx": cache.hydratePrepared is not a function（gateway/internal）',
        "outside:plugin",
    ),
    # liustack/modlens#73
    ("本轮运行失败registration.adapter.prepareCall is not a function", "outside:plugin"),
    # dataelement/dsh-desktop#379
    ("本轮运行失败Cannot read properties of undefined (reading 'length')  UNKNOWN", "outside:plugin"),
    # DSH-EAC/DSH-Desktop-EAC#33
    ("本轮运行失败yield* (intermediate value) is not async iterable", "outside:plugin"),
    # zhu1090093659/dsh-web#149
    (
        '模型操作失败：internal: resume failed for session "session-0a1b2c3d-4e5f-4a6b-8c7d-9e0f1a2b3c4d": Error: '
        "agent-presets: refusing to compose an unscoped context; the scope key is what joins an agent to its preset",
        "outside:plugin",
    ),
    # yjh051108/dsh-routing-suite#101
    (
        '[RESUME-ERR] agent-presets: preset "router-standard" failed to mount:\n'
        "  failed to apply loader entry persona (@deepseek-ai/dsh-persona)",
        "outside:plugin",
    ),
    # DSH-EAC/DSH-Desktop-EAC#172
    (
        "Error: dsh: plugin tree failed to load: failed to apply loader entry include (cordis:include): duplicate "
        "loader entry id: ui-skin-demo\n"
        "TypeError: duplicate loader entry id: ui-skin-demo\n"
        "    at EntryGroup.update (file:///C:/Apps/node_modules/@deepseek-ai/cordis-plugin-loader/lib/index.js:81:28)",
        "outside:plugin",
    ),
    # NanmiCoder/dsh-auto-mode#5
    (
        "Error: failed to apply loader entry typert-loader (@deepseek-ai/dsh-typert-loader): typert-loader: 1 typert "
        "contributor(s) failed to register:\n"
        "        - Unexpected token '', \"{\n"
        '          "n"... is not valid JSON',
        "outside:plugin",
    ),
    # omdsh-dev/dsh-data-agent#17
    (
        "Failed to load plugins\n"
        "web boot: 1 entry did not activate\n"
        "@acme/dsh-data-agent: pending (waiting for service: uiWorkspace)",
        "outside:plugin",
    ),
    # anywhere-labs/dsh-desktop#904
    ("DeepSeek request extension preparation failed", "outside:plugin"),
    # deepseek-ai/deepseek-harness#370
    ("history unavailable for session:\nRangeError: Maximum call stack size exceeded (internal)", "outside:dsh-bug"),
    # deepseek-ai/deepseek-harness#11058
    ('gateway/internal: failed to fork session "...": RangeError: Invalid string length', "outside:dsh-bug"),
    # anywhere-labs/dsh-desktop#500
    (
        "[\n"
        "  {\n"
        '    "origin": "number",\n'
        '    "code": "too_small",\n'
        '    "minimum": 0,\n'
        '    "inclusive": true,\n'
        '    "path": ["messageTokens"],\n'
        '    "message": "Too small: expected number to be >=0"\n'
        "  }\n"
        "]",
        "outside:dsh-bug",
    ),
    ("history unavailable for session ...", "wrapper"),
    # omdsh-dev/dsh-sidechain#3
    ("历史加载失败：subagent history read failed (internal)", "wrapper"),
    # dataelement/dsh-desktop#153
    ("corrupt Zstandard session log", "wrapper"),
]
