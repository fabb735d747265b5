"""Fits each model to made-up data, and saves it as its own library's converter does."""

from pathlib import Path
from typing import Any

import numpy as np
import onnxmltools
import skl2onnx
from lightgbm import LGBMClassifier
from onnxmltools.convert.common.data_types import FloatTensorType
from sklearn.datasets import make_classification
from sklearn.ensemble import RandomForestClassifier
from xgboost import XGBRegressor

from bench.common.example import Array

TREES = 200
FEATURES = 30
FITTED_ROWS = 5000
TIMED_ROWS = 1000


def fitted(name: str, x: Array, y: Array) -> Any:
    inputs = [("x", FloatTensorType([None, FEATURES]))]
    if name == "xgboost":
        model = XGBRegressor(n_estimators=TREES, n_jobs=1).fit(x, y)
        return onnxmltools.convert_xgboost(model, initial_types=inputs)
    if name == "lightgbm":
        model = LGBMClassifier(n_estimators=TREES, n_jobs=1, verbose=-1).fit(x, y)
        return onnxmltools.convert_lightgbm(model, initial_types=inputs, zipmap=False)
    model = RandomForestClassifier(TREES, random_state=0).fit(x, y)
    converted = skl2onnx.to_onnx(model, x[:1], options={"zipmap": False})
    converted.graph.input[0].name = converted.graph.node[0].input[0] = "x"
    return converted


def export(path: str) -> None:
    folder = Path(path)
    x, y = make_classification(FITTED_ROWS + TIMED_ROWS, FEATURES, n_informative=20, random_state=0)
    x = x.astype(np.float32)
    model = fitted(folder.name, x[:FITTED_ROWS], y[:FITTED_ROWS])
    folder.mkdir(parents=True, exist_ok=True)
    np.save(folder / "x.npy", x[FITTED_ROWS:])
    (folder / "model.onnx").write_bytes(model.SerializeToString())
