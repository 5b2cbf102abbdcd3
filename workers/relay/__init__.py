"""Labels and corrections in, the final label of each id out."""
