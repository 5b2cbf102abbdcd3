"""The processes and their I/O: Kafka, Redis, Prometheus and HTTP."""
