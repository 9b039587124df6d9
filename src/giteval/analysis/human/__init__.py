"""What people's labels say of a judge and of a run."""
