- id: memstore-audit
  name: audit agent memory
  description: Fail when a memory file holds something that memstore's gate would refuse.
  entry: memstore admit --dry-run --allow-empty
  language: python
  require_serial: true
  files: >-
    (?x)(^|/)(
      (MEMORY|CLAUDE|CLAUDE\.local|AGENTS|GEMINI)\.md
      | \.cursorrules
      | \.(claude|cursor)/rules/.+
      | memor(y|ies)/(.+/)?([^/.]+|[^/]+\.(md|txt|jsonl?|ya?ml|[ct]sv|db|sqlite3?))
      | memor(y|ies)\.(jsonl?|ya?ml|[ct]sv|db|sqlite3?)
      | [^/]+\.af
    )$
