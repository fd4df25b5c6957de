"""At the Kafka front door, each application writes to one topic and reads from another."""
