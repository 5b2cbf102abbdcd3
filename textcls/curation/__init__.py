"""Help with labelling: which rows to label next, and which labels to doubt."""
