"""What is known of this machine: the user's settings, the checkout and its project."""
