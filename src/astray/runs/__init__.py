"""The run folder, and filling it resumably."""
