"""MCE training for any model: discriminant, misclassification measure, smooth loss, descent."""

import lazy_loader

# The stub beside this file lists the public names. Each is imported when it is first used.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
