"""The command line: parse, call the library, print.

Commands import the library when they run, so that `--help` starts at once.
"""

import os

# `--jobs` decides how many cores are used, so BLAS gets no threads. It reads this as numpy loads.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
