"""The public functions. Each joins the stages in a few lines."""
