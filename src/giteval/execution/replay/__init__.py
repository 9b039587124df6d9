"""Records an attempt's requests, and answers a later attempt's from that recording."""
