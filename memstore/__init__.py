"""An embedded memory store for AI agents."""
