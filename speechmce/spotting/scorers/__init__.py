"""What scores frames against the states of keywords: one module for each kind."""
