"""Rule sets are registered in versions, and edited by stewards."""
