"""Words as people write them: when two spellings are one word, and how a text splits."""
