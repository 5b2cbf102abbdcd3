"""The fitted whole: what it says of a batch, its file, and the guard on its IDF."""
