"""Errors of failed turns, each with whose fault it is. They are written after providers' errors, and model-labelled."""

# The status, the text.
OF_THE_SETUP = [
    (400, "Your prepaid credit balance is used up. Visit the billing page."),
    (400, "This workspace has reached its monthly usage limit."),
    (400, "Your subscription has expired."),
    (403, "Country, region, or territory not supported"),
    (400, "Access denied, please make sure your account is in good standing."),
    (400, "Your organization must be verified to stream this model."),
    (429, "Budget has been exceeded for this key."),
    (400, "账户已欠费，请充值"),
    (401, "No"),
    (402, "No"),
    (429, "Rate limit reached on input tokens per minute, which you exceed: Limit 30000, Used 29000, Requested 8000."),
    (400, "max_tokens: 256000 > 64000, which is the maximum allowed number of output tokens for this model"),
    (400, "`max_tokens` must be less than or equal to `8192`, the context window of this model"),
    (400, "Unsupported parameter: 'store' is not supported with this model."),
    (400, "Unsupported value: 'temperature' does not support 0.2 with this model."),
    (400, "Invalid value: 'developer'. Supported values are: 'system', 'user' and 'assistant'."),
    (500, "tools param requires --jinja flag"),
    (400, "Invalid 'tools[12].function.name': string does not match pattern."),
    (404, "No endpoints found that support tool use."),
    (404, "The model `acme-large` does not exist."),
    (400, "The model acme-small has been decommissioned."),
    (400, "request (5900 tokens) exceeds the available context size (512 tokens), try increasing it"),
    (400, "The maximum context length is 65536 tokens. You requested 70000 tokens (4000 in the messages, 66000 in the "
     "completion)."),
    (529, "Overloaded"),
    (None, "connect ECONNREFUSED 127.0.0.1:8080"),
]  # fmt: skip

OF_THE_HISTORY = [
    (400, "prompt is too long: 210000 tokens > 200000 maximum"),
    (400, "input length and `max_tokens` exceed context limit: 188240 + 21333 > 200000, decrease one of them"),
    (400, "max_tokens must be at least 1, got -1200."),
    (429, "Request too large on tokens per min (TPM): Limit 30000, Requested 41000."),
    (500, "Context size has been exceeded."),
    (400, "输入内容超长"),
    (413, "<html><head><title>413 Request Entity Too Large</title></head></html>"),
    (403, "This model requires moderation. Your input was flagged. No credits were charged."),
    (500, "output new_sensitive (1027)"),
    (404, "No endpoints found that support image input"),
    (404, "Item with id 'rs_01' not found. Items are not persisted when `store` is set to false."),
    (400, "messages.3.content.0: Invalid `signature` in `thinking` block"),
    (500, "Unexpected role 'user' after role 'tool'"),
]

# With whether the session counts as stuck.
OF_UNKNOWN_BLAME = [
    *((status, "condition 7731", True) for status in (None, 400, 410, 422)),
    *((status, "condition 7731", False) for status in (403, 404, 408, 429, 500, 503)),
    (400, "messages.2.content.0.cache: Unknown parameter", True),
    (400, "Provider returned error (code 17)", True),
    (413, "Request too large on tokens per minute (TPM): Limit 200, Requested 21000.", False),
]
