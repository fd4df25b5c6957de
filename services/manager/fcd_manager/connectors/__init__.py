"""Connectors are the ways in and out besides HTTP: drop folders and the Kafka front door."""
