"""From a plan and a table to levels, verdicts, findings and counts."""
