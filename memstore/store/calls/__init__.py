"""Tool calls: grants, decisions, and the requests that wait for the host."""
