"""A network with one layer that a single weight scale ruins."""

from tests.support.nets import Net


def lopsided_net():
    """One weight of `culprit` is far larger than the rest."""
    net = Net((1, 4, 8, 8))
    net.conv(8, name="before", pads=[1] * 4)
    net.add("Relu")
    weights = net.weights(8, 8, 1, 1)
    weights[0] = 0
    weights[0, 0] = -30  # its input is never negative, so the Relu keeps the output narrow
    net.add("Conv", weights, name="culprit")
    net.add("Relu")
    net.conv(8, 1, name="after")
    net.add("Flatten")
    net.dense(4, name="last")
    return net
