"""Loads the same data into Fulmar and its peers, checks that the answers agree, and prints ratios."""
