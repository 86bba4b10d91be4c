"""Rewrites of matrix products."""

from math import prod

import numpy as np

from npu_workbench.model.graph import Node, Tensor
from npu_workbench.model.layers import Kind, kind_of
from npu_workbench.model.rewrites.edit import Edit
from npu_workbench.model.rewrites.rewrite import Rewrite

_MOST_PRODUCTS = 64


class PlainGemm(Rewrite):
    """a·X·W + b·C = X·(aW) + (bC). A bias that is not one constant row is added afterwards."""

    def matches(self, node: Node) -> bool:
        if node.op != "Gemm":
            return False
        is_scaled = node.argument("alpha", 1.0) != 1 or node.argument("beta", 1.0) != 1
        has_row = _is_constant_row(bias := node.input(2)) and bias.size == node.output.shape[-1]
        return is_scaled or bool(node.argument("transA")) or len(node.variables) > 1 or not has_row

    def allows(self, node: Node) -> bool:
        return node.output.is_float and node.output.rank == 2

    def replace(self, node: Node, edit: Edit) -> Tensor:
        data, weights, bias = node.input(0), node.input(1), node.input(2)
        if node.argument("transA"):
            data = edit.transpose(data, (1, 0))
        if node.argument("transB"):
            weights = edit.transpose(weights, (1, 0))
        weights = _scaled(edit, weights, node.argument("alpha", 1.0))
        if not bias.name:
            return edit.add("MatMul", data, weights)
        bias = _scaled(edit, bias, node.argument("beta", 1.0))
        if weights.is_constant and _is_constant_row(bias):
            row = np.broadcast_to(bias.contents.reshape(-1), weights.shape[1:])
            return edit.add("Gemm", data, weights, row)
        return edit.add("Add", edit.add("MatMul", data, weights), bias)


class DenseAsConv(Rewrite):
    """x·W + b is a 1×1 convolution of x, seen as the channels of one pixel."""

    def matches(self, node: Node) -> bool:
        return kind_of(node) is Kind.DENSE

    def allows(self, node: Node) -> bool:
        return node.inputs[0].rank >= 2

    def replace(self, node: Node, edit: Edit) -> Tensor:
        data, weights, bias = node.input(0), node.input(1).contents, node.input(2)
        filters = (weights if node.argument("transB") else weights.T) * node.argument("alpha", 1.0)
        constants = [filters[:, :, None, None]]
        if bias.name:
            row = bias.contents.reshape(-1) * node.argument("beta", 1.0)
            constants.append(np.broadcast_to(row, len(filters)))
        pixels = edit.reshape(data, (prod(data.shape[:-1]), data.shape[-1], 1, 1))
        product = edit.add("Conv", edit.adapted(data, pixels), *constants, kernel_shape=(1, 1))
        result = edit.finish_layer(product)
        return edit.adapted(result, edit.reshape(result, edit.old_result.shape))


class ProductOfMatrices(Rewrite):
    """One matrix multiplies all rows of a batch at once. A batch of them takes turns."""

    def matches(self, node: Node) -> bool:
        return node.op == "MatMul" and any(tensor.rank != 2 for tensor in node.inputs)

    def allows(self, node: Node) -> bool:
        left, right = node.inputs
        is_paired = left.rank > 2 and left.shape[:-2] == right.shape[:-2]
        count = prod(right.shape[:-2])
        return count == 1 or (is_paired and count <= _MOST_PRODUCTS)

    def replace(self, node: Node, edit: Edit) -> Tensor:
        left, right = node.inputs
        depth, count = left.shape[-1], prod(right.shape[:-2])
        rows = edit.reshape(left, (left.size // depth, depth))
        columns = edit.reshape(right, (count * depth, right.size // (count * depth)))
        height = rows.shape[0] // count
        products = [
            edit.add(
                "MatMul",
                edit.slice(rows, 0, range(at * height, (at + 1) * height)),
                edit.slice(columns, 0, range(at * depth, (at + 1) * depth)),
            )
            for at in range(count)
        ]
        whole = edit.add("Concat", *products, axis=0) if count > 1 else products[0]
        return edit.reshape(whole, node.output.shape)


def _scaled(edit: Edit, tensor: Tensor, factor: float) -> Tensor:
    return tensor if factor == 1 else edit.add("Mul", tensor, np.array(factor, tensor.dtype))


def _is_constant_row(bias: Tensor) -> bool:
    return bias.is_constant and bias.shape[:-1] in ((), (1,))
