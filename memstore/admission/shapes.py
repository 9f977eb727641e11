from memstore.values.walk import rebuilt as rebuilt
from memstore.values.walk import to_json as to_json
