"""Spotting keywords in running speech, with thresholds that keep to a false-alarm budget."""
