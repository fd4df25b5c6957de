"""Messages, items and Kafka records that got stuck, and how they are tried again or dismissed."""
