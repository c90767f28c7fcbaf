"""The sections as one offline page, with its opening and its explorer."""
