"""Why a model gave a label: the words for and against it, and a document's keywords."""
