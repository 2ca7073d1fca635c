"""Check a SavedModel's graph before TensorFlow sees it, because a graph is a program."""

from collections.abc import Iterator
from itertools import chain
from pathlib import Path
from typing import Any

from google.protobuf.empty_pb2 import Empty
from google.protobuf.message import DecodeError
from google.protobuf.unknown_fields import UnknownFieldSet

from glomkeras.errors import ModelError

# Arithmetic, control flow and picture codecs, and the checkpoint operations of any SavedModel.
_KNOWN = """
    Abs AddN AddV2 All Any ArgMax Assert AssignVariableOp AvgPool BatchMatMulV2 BiasAdd BitwiseAnd
    BroadcastTo Case Cast ClipByValue ConcatV2 Const Conv2D Conv2DBackpropInput Cumsum DecodeJpeg
    DecodePaddedRaw DecodePng DisableCopyOnRead EncodePng Equal Exp ExpandDims ExtractJpegShape
    Fill FloorDiv FloorMod GatherV2 Greater GreaterEqual Identity If LeakyRelu Less LessEqual Log
    LogicalAnd LogicalNot LogicalOr MatMul Max MaxPool Maximum Mean MergeV2Checkpoints Min Minimum
    MirrorPad Mul Neg NoOp NotEqual Pack Pad PartitionedCall Placeholder Prod Range ReadVariableOp
    RealDiv Relu Reshape ResizeArea ResizeBicubic ResizeBilinear ResizeNearestNeighbor RestoreV2
    Round Rsqrt SaveV2 ScaleAndTranslate Select SelectV2 Shape ShardedFilename Sigmoid Sign Size
    Slice Softmax Split SplitV Sqrt Square Squeeze StatefulPartitionedCall StatelessCase
    StatelessIf StatelessWhile StaticRegexFullMatch StridedSlice StringJoin Sub Substr Sum Tanh
    TensorListFromTensor TensorListGetItem TensorListReserve TensorListSetItem TensorListStack
    TensorScatterMin TensorScatterUpdate Tile TopKV2 Transpose Unpack UnsortedSegmentSum
    UpperBound VarHandleOp VarIsInitializedOp Where While ZerosLike
""".split()  # noqa: SIM905
# Field numbers of TensorFlow's messages, whose own classes would import all of it.
_GRAPHS = (2, 2)  # SavedModel.meta_graphs, MetaGraphDef.graph_def
_OPERATIONS = (1, 2)  # GraphDef.node, NodeDef.op
_IN_FUNCTIONS = (2, 1, 3, 2)  # GraphDef.library, .function, FunctionDef.node_def, NodeDef.op


def require_known_operations(folder: Path) -> None:
    """Others could call Python, use the network, or read and write any file."""
    try:
        graphs = _fields([(folder / "saved_model.pb").read_bytes()], _GRAPHS)
        used = {*_fields(graphs, _OPERATIONS), *_fields(graphs, _IN_FUNCTIONS)}
    except (OSError, DecodeError) as error:
        raise ModelError(f"The model {folder} is damaged: {error}.") from error
    if unknown := sorted(used - {it.encode() for it in _KNOWN}):
        raise ModelError(
            f"The model {folder} is not run: it holds the operation {str(unknown[0][:60])[1:]}, "
            "which this glomkeras never writes."
        )


def _fields(messages: list[bytes], path: tuple[int, ...]) -> list[bytes]:
    for number in path:
        parsed: Iterator[Any] = (UnknownFieldSet(Empty.FromString(it)) for it in messages)
        found = chain.from_iterable(parsed)
        messages = [it.data for it in found if it.field_number == number and it.wire_type == 2]
    return messages
