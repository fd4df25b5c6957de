"""Organizations, their applications and people, and the audit log."""
