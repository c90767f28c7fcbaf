"""From runs to one `Summary`: each arm's finding, their comparisons and ranking, and checkpoints in order."""
