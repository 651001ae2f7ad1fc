"""The stages of the built-in recipes. Those for isolated words are in `pipeline.word_stages`."""
