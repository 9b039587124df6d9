"""What is stored when runs are made or judged in order to choose between them."""
