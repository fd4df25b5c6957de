"""What must not be kept is taken out: by retention, by erasure, and after a crash."""
