"""The commands that need Kafka or Redis."""
