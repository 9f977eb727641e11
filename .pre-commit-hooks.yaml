- id: memstore-audit
  name: audit agent memory
  description: Fail when a memory file holds something that memstore's gate would refuse.
  entry: memstore admit --dry-run --allow-empty
  language: python
  require_serial: true
  # Printed by `python -m memstore.sources.paths`.
  files: |-
    (?ix)(?:^|/)(?:
        CLAUDE\.md|CLAUDE\.local\.md|MEMORY\.md|\.claude/rules/.+
      | \.claude/agent-memory(?:|-local)/.+|\.claude/projects/[^/]*/memory/.+
      | \.claude/projects/.+\.jsonl|\.claude/history\.jsonl
      | AGENTS\.md|AGENTS\.override\.md|\.codex/memories/.+
      | \.codex/(?:|archived_)sessions/.+\.jsonl|\.codex/history\.jsonl
      | GEMINI\.md
      | \.cursorrules|\.cursor/rules/.+
      | \.clinerules|\.clinerules/.+|(?:|\.)memory(?:-|_)bank/.+|cline_docs/.+
      | \.roorules(?:|-[^/]*)|\.roo/rules(?:|-[^/]*)/.+
      | \.kilocode/rules(?:|-[^/]*)/.+
      | \.windsurfrules|\.windsurf/rules/.+|windsurf/memories/[^/]*\.md
      | copilot-instructions\.md|\.github/instructions/.+
      | \.kiro/steering/.+
      | \.serena/memories/.+
      | \.specstory/history/.+\.md
      | \.aider\.chat\.history\.md|\.aider\.input\.history|\.aider\.llm\.history
      | conversations(?:|-[^/]*)\.json
      | [^/]*\.af
      | \.aim/[^/]*\.jsonl
      | \.adk/[^/]*\.db
      | long_term_memory_storage\.db|latest_kickoff_task_outputs\.db
      | chroma\.sqlite3
      | memor(?:y|ies)\.(?:json|jsonl|ndjson|yaml|yml|csv|tsv|db|sqlite|sqlite3)|[^/]*(?:-|_)memor(?:y|ies)\.(?:json|jsonl|db|sqlite|sqlite3)
      | (?:\.memories|\.memory|memories|memory)/(?:.+/)?(?:[^/.]+|[^/]*\.(?:md|txt)|[^/]*\.(?:json|jsonl|ndjson|yaml|yml|csv|tsv|db|sqlite|sqlite3))
    )$
