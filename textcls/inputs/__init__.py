"""From users' files, messages and mappings to documents, and their word lists."""
