"""Google ADK's eval sets, and the criteria that its configuration gives them."""
