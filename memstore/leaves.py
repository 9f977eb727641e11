from memstore.values.leaves import KEYED_VALUE as KEYED_VALUE
from memstore.values.leaves import TERM_LISTS as TERM_LISTS
from memstore.values.leaves import Leaf as Leaf
from memstore.values.leaves import Path as Path
from memstore.values.leaves import leaves as leaves
from memstore.values.leaves import map_leaves as map_leaves
