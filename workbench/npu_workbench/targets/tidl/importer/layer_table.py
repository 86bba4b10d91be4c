"""The operators that TIDL has a layer for."""

ELEMENT_WISE = ("Add", "Sub", "Mul", "Div", "Max", "Min", "Sum")
RESIZES = ("Resize", "Upsample")
SCATTERS = ("ScatterND", "ScatterElements")
ARG_OPS = ("ArgMax", "ArgMin")
COMPARISONS = ("Equal", "Greater", "GreaterOrEqual", "Less", "LessOrEqual")

_SHARED_LAYERS = {
    "Convolution": ("Conv",),
    "Deconv2D": ("ConvTranspose",),
    "DeformableConv": ("DeformConv",),
    "Pooling": ("MaxPool", "AveragePool", "GlobalAveragePool"),
    "EltWise": ELEMENT_WISE,
    "InnerProduct": ("Gemm", "MatMul"),
    "SoftMax": ("Softmax",),
    "BatchNorm": ("BatchNormalization",),
    "LayerNorm": ("LayerNormalization",),
    "InstanceNorm": ("InstanceNormalization",),
    "Slice": ("Slice", "Split"),
    "Resize": RESIZES,
    "Reduce": ("ReduceMax", "ReduceMin"),
    "ArgOp": ARG_OPS,
    "ScatterElements": SCATTERS,
    "Quantize": ("QuantizeLinear",),
    "Dequantize": ("DequantizeLinear",),
    "ReLU": ("Relu",),
    "PReLU": ("PRelu",),
    "ELU": ("Elu",),
}
_OWN_LAYERS = (
    {"Concat", "Reshape", "Flatten", "Squeeze", "Unsqueeze", "Transpose", "Gather", "Pad", "Expand"}
    | {"DepthToSpace", "SpaceToDepth", "GridSample", "TopK", "ReduceMean", "ReduceSum", "Cast"}
    | {"Clip", "Pow", "LeakyRelu", "Sigmoid", "HardSigmoid", "HardSwish", "Mish", "Tanh", "Sqrt"}
    | {"Log", "Exp", "Abs", "Neg", "Floor", "Sin", "Cos", "Tan", "Asin", "Acos", "Atan", "Sinh"}
    | {"Cosh", "Asinh", "Erf", "Swish"}
)

LAYERS = {op: op for op in _OWN_LAYERS} | {
    op: layer for layer, operators in _SHARED_LAYERS.items() for op in operators
}
"""The importer's table for the 11_02 line: each operator, and the layer that it becomes."""

NOT_IN_11_00 = ("ArgMin", "Erf", "Expand", "Min", "ReduceMean", "ReduceSum", "Swish")

LATER_OPERATORS = frozenset(
    {"Tile", "CastLike", "Where", "And", "Or", "Xor", "Not", "IsInf", "IsNaN", *COMPARISONS}
    | {"Softplus", "Softsign", "Ceil", "Celu", "Selu", "Round", "Sign", "Mod", "Attention"}
    | {"GroupNormalization", "RMSNormalization", "SimplifiedLayerNormalization"}
    | {"SkipSimplifiedLayerNormalization", "LSTM", "GRU", "RNN"}
    | {"GatherND", "GatherElements", "Shape", "Size", "NonZero"}
)
"""Only a later state of the importer has these; which release ships it is not known."""
