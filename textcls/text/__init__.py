"""From documents to words: HTML, normalising, the lexicon and the segmenter."""
