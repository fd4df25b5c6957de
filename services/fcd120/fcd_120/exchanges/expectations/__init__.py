"""Watches other systems' jobs for a failure, a late run or an unusual row count."""
