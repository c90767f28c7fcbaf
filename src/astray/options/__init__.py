"""Every option is declared once here, with its help and bounds. Flags, keywords and study keys derive from it."""
