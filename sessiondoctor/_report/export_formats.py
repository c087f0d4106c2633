"""The formats of `export`. They stand apart so that the command line can name them without loading the writers."""

EXPORT_FORMATS = ("markdown", "html", "jsonl", "zip")
FORMATS_BY_SUFFIX = {".html": "html", ".htm": "html", ".jsonl": "jsonl", ".zstd": "jsonl", ".zip": "zip"}
WHOLE_LOGS = ("jsonl", "zip")
