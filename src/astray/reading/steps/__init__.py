"""The steps of a reply: which premise each one uses."""
