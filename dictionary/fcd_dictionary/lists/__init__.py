"""Reference lists are registered in versions, and edited by stewards."""
