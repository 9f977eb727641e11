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
      | \.claude/agent-memory(?:|-local)/.+|\.claude/projects/[^/]*/(?:memory|[^/]*/session-memory)/.+|\.claude/plans/[^/]*\.md
      | \.claude/projects/.+\.jsonl|\.claude/history\.jsonl|\.claude/(?:tasks|todos)/.+\.json|\.claude/debug/[^/]*\.txt|\.claude/projects/[^/]*/sessions-index\.json|\.claude\.json(?:|\.backup[^/]*)|projects/.+/tool-results/[^/]*|paste-cache/[^/]*\.txt|file-history/[^/]*/[^/]*@v[^/]*|shell-snapshots/snapshot-[^/]*
      | AGENTS\.md|AGENTS\.override\.md|\.codex/memories/.+
      | \.codex/memories_[^/]*\.sqlite
      | \.codex/(?:|archived_)sessions/.+\.jsonl|\.codex/(?:history|session_index)\.jsonl|\.codex/[^/]*\.sqlite|\.codex/(?:shell_snapshots|log)/[^/]*
      | (?-i:(?:SOUL|USER|TOOLS|IDENTITY|HEARTBEAT|DREAMS)\.md|\.openclaw[^/]*/workspace[^/]*/[^/]*\.md)
      | \.(?:openclaw|clawdbot)[^/]*/agents/[^/]*/sessions/.+|\.openclaw[^/]*/(?:agents/[^/]*/agent|state)/[^/]*\.sqlite
      | GEMINI\.md|\.gemini/tmp/[^/]*/memory/.+\.md
      | \.gemini/tmp/[^/]*/(?:chats|checkpoints|tool-outputs)/.+|\.gemini/tmp/[^/]*/(?:logs\.json|checkpoint-[^/]*\.json|shell_history)
      | \.cursorrules|\.cursor/rules/.+
      | state\.vscdb(?:|\.backup)|\.cursor/chats/.+/store\.db|\.cursor/projects/[^/]*/(?:agent-transcripts|agent-tools|terminals)/.+
      | \.clinerules|\.clinerules/.+|(?:|\.)memory(?:-|_)bank/.+|cline_docs/.+
      | \.roorules(?:|-[^/]*)|\.roo/rules(?:|-[^/]*)/.+
      | \.kilocode/rules(?:|-[^/]*)/.+
      | \.windsurfrules|\.windsurf/rules/.+|windsurf/memories/[^/]*\.md
      | copilot-instructions\.md|\.github/instructions/.+|\.copilot/session-state/.+\.md
      | \.copilot/(?:|history-)session-state/.+\.(?:json|jsonl|db)|\.copilot/session-state/[^/]*/workspace\.yaml|\.copilot/(?:session-store\.db|command-history-state\.json)
      | \.beads/(?:issues|beads)[^/]*\.(?:jsonl|db)
      | \.beads/interactions\.jsonl|\.beads/backup/(?:comments|events)\.jsonl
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
    )(?:\.(?:gz|zstd?|xz|bz2|lz4|br|7z|gpg|age|enc|bak))?$
