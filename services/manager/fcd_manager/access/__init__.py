"""Applications and people belong to organizations, and the audit log says what they did."""
