"""Reports for other programs: JSON, JUnit, Markdown, CSV and git."""
