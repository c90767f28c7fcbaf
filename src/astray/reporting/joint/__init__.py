"""Results of all models together, under the names of the paper's tables and figures."""
