"""The systems under test, Fulmar included: how each is started, loaded and asked."""
