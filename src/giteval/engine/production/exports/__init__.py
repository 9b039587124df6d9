"""The forms in which traffic is exported. Each gives entries, whose spans and messages the usual readers read."""
