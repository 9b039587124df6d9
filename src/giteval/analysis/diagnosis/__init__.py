"""From a failed attempt to the layer at fault, by recorded evidence alone."""
