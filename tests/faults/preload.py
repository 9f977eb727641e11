"""Importing this uses each verb once, so that a child starts at once and needs to import nothing."""

import os
import tempfile
from pathlib import Path
from random import Random

os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

from tests.faults.workload import VERBS, Model, differences, perform, plan

with tempfile.TemporaryDirectory() as _folder:
    _path, _model, _store = Path(_folder) / "store.db", Model(), None
    for _verb in VERBS:
        _step = plan(_verb, _model, Random(_verb))
        _store, _ = perform(_step, _store, _path)
        _model = _step.after
    differences(_store, _model)
    _store.verify()
    _store.backup(_path.with_name("backup.db"))
    _store.close()
