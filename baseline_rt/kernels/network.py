"""A small feed-forward network with rectified linear units."""

from typing import NamedTuple

from baseline_rt.arrays import Floats, Ints
from baseline_rt.kernels.jit import subkernel
from baseline_rt.kernels.simd import WIDTH, load, store


class Network(NamedTuple):
    """All layers' weights in one matrix, whose rows are padded to whole SIMD vectors."""

    sizes: Ints  # of the input, then of each layer
    weights: Floats  # for each layer, a row for each of its inputs and then one of biases
    activations: Floats  # (len(sizes), width): the input comes first, and the output last


@subkernel
def evaluate(network: Network) -> None:
    """Run the input in `activations[0]` through the layers, into `activations[-1]`."""
    sizes, weights, activations = network.sizes, network.weights, network.activations
    first_row = 0
    for layer in range(1, len(sizes)):
        n_inputs = sizes[layer - 1]
        for unit in range(0, sizes[layer], WIDTH):
            total = load(weights, (first_row + n_inputs, unit))
            for index in range(n_inputs):
                total += activations[layer - 1, index] * load(weights, (first_row + index, unit))
            store(activations, (layer, unit), max(total, 0.0) if layer < len(sizes) - 1 else total)
        first_row += n_inputs + 1
