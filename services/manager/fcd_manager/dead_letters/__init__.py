"""A failed message, a rejected item or a refused Kafka record is tried again or dismissed."""
