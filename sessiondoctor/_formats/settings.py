"""What a log allows the model's tools to do."""

FULL_ACCESS = "danger-full-access"
DEFAULT_MODE = "workspace-write"
SANDBOX_MODES = ("read-only", DEFAULT_MODE, FULL_ACCESS)  # the strictest first
