"""What the training of every task shares: splits, validation and LDA."""
