"""The user's code: which paths it is, what a run pinned of it, and what has changed since."""
