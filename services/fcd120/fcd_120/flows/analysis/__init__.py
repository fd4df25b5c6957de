"""Analysis answers questions about a loaded network. Nothing here touches the database."""
