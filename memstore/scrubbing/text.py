from memstore.values.scrubber import Scrubber as Scrubber
