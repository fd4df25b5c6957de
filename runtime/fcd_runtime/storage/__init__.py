"""Where servers keep things: the database, and the blob store."""
