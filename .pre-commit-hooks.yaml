- id: sessiondoctor
  name: check dsh session logs
  description: Fails if a dsh session log or export ZIP is broken.
  entry: doctor scan
  language: python
  files: '(^|/)(session([.-][^/]*)?\.jsonl(\.zstd)?|dsh-session-[^/]*\.zip)$'
  require_serial: true
