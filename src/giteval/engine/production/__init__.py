"""Makes cases of what happened in production: trace exports and logs of chats."""
