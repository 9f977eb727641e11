from memstore.detect.keywords import is_common_word as is_common_word
