"""All routes share their common parameters, and the meaning of an error over HTTP."""
