"""What each topic's records hold, once, for writer and reader."""
