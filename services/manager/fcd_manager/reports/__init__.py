"""Reports answer questions about records and messages. Nothing here changes them."""
