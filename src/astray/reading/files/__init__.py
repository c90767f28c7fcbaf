"""From a user's file to rows of problems and replies."""
