from memstore.values.normalise import MASK as MASK
from memstore.values.normalise import Normalised as Normalised
from memstore.values.normalise import Span as Span
from memstore.values.normalise import fold as fold
