"""Results as sentences and figures, which every kind of report shares."""
