"""Files in and out: audio, time marks, data sets, results and the model file."""
