"""Questions to the graph. Each takes a session and the caller, and sees only what is theirs."""
