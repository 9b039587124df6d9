"""Where the marks of the site's charts go."""
