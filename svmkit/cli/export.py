"""The command that writes a model for other programs."""

from pathlib import Path
from typing import Annotated, Any

from typer import Option

from svmkit.base.atomic import check_output
from svmkit.cli import options
from svmkit.cli.output import print_json, print_table

_MOST_LISTED = 40


def export(
    model_file: options.ModelFile,
    output: Annotated[Path, Option("--output", "-o", metavar="FILE.onnx", help="The ONNX file to write.")],
    json: options.Json = False,
) -> None:
    """Write a model as ONNX, with its preprocessing, so that onnxruntime can run it without svmkit.

    It needs the extra: pip install "svmkit[onnx]". A table's model has an input for each column, by name.
    """
    from svmkit import load
    from svmkit.storage import onnx_file

    check_output(output, onnx_file.KIND, [model_file])
    graph = onnx_file.write(load(model_file), output)
    inputs, outputs = ([_described(value) for value in values] for values in (graph.input, graph.output))
    if json:
        return print_json({"inputs": inputs, "outputs": outputs, "model": str(output)})
    rows = [_line("input", value) for value in inputs[:_MOST_LISTED]]
    rows += [("", f"and {len(inputs) - _MOST_LISTED:,} more (--json lists all)")] * (len(inputs) > _MOST_LISTED)
    print_table([*rows, *(_line("output", value) for value in outputs), ("saved", str(output))])


def _described(value: Any) -> dict[str, Any]:
    from onnx import TensorProto

    tensor = value.type.tensor_type
    shape = [length.dim_param or length.dim_value for length in tensor.shape.dim]
    return {"name": value.name, "type": TensorProto.DataType.Name(tensor.elem_type).lower(), "shape": shape}


def _line(role: str, value: dict[str, Any]) -> tuple[str, str]:
    return role, f"{value['name']}: {value['type']}, {' × '.join(map(str, value['shape']))}"
