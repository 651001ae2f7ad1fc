"""Fixed-size patterns: tables of numbers, and classifiers trained on them.

The scikit-learn classifiers are in `speechmce.patterns.estimators`, which is slow to import.
"""

import lazy_loader

# The stub beside this file lists the public names. Each is imported when it is first used.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
