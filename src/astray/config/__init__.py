"""Every option, declared once with its help and bounds. Commands, keywords and study keys derive from these."""
