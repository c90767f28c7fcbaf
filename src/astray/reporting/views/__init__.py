"""How a report shows each experiment."""
