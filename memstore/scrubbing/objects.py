from memstore.values.results import scrubbed as scrubbed
from memstore.values.results import scrubbed_error as scrubbed_error
