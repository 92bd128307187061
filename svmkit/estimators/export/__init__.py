"""Fitted estimators as ONNX graphs. Its modules need the extra `onnx`. docs/onnx.md has the inputs and outputs."""
