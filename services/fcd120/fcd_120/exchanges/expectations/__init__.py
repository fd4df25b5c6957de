"""Holds other systems' jobs to their history: a failure, a late run or an odd row count."""
