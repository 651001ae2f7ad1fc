"""Files in and out: audio, time marks, data sets, results and models. Nothing here knows a model."""
