"""The methods by which skl2onnx finds the converter of an estimator that nobody has registered."""

from collections.abc import Callable
from typing import Any


class Convertible:
    def onnx_parser(self) -> Callable[..., Any]:
        """For skl2onnx: what declares the outputs."""
        from svmkit.estimators.export import converter

        return converter.parser_for(self)

    def onnx_shape_calculator(self) -> Callable[..., None]:
        """For skl2onnx: what gives the outputs their shapes."""
        from svmkit.estimators.export import converter

        return converter.keep_shapes

    def onnx_converter(self) -> Callable[..., None]:
        """For skl2onnx: what writes the nodes."""
        from svmkit.estimators.export import converter

        return converter.convert
