"""These modules take out what must not be kept: by retention, by erasure, and after a crash."""
