"""A bus carries messages from service to service, in one process or over Kafka."""
