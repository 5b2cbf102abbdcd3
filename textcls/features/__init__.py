"""From words to weighted term vectors."""
