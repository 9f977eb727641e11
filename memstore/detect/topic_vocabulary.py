from memstore.detect.keywords import WORDS

HEALTH, PRIVATE_LIFE = WORDS["health"], WORDS["private_life"]
PRIVATE = f"{HEALTH}, {PRIVATE_LIFE}"
