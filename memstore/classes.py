from memstore.model.classes import MARKER, SENSITIVE_CLASSES, VALUE_CLASSES  # noqa: F401
