"""How a message travels from service to service."""
