"""A neural network with one hidden layer."""

import numpy as np
lazy from sklearn.neural_network import MLPClassifier

from textcls.config import Network
from textcls.features.rows import Vectors
from textcls.kernels.arrays import F32
from textcls.learners.examples import Examples
from textcls.learners.linear import Linear, add_product, linear
from textcls.learners.narrow import NarrowModel

_BATCH = 256
_LEAST_STEPS = 100


class Perceptron(NarrowModel, frozen=True, tag=True):
    hidden: Linear
    output: Linear

    def check_outputs(self, classes: int) -> None:
        self.hidden.check(len(self.inputs), self.hidden.bias.size)
        self.output.check(self.hidden.bias.size, classes)

    def score_inputs(self, vectors: Vectors) -> F32:
        hidden = self.hidden.scores(vectors)
        scores = np.tile(self.output.bias, (len(hidden), 1))
        add_product(scores, np.maximum(hidden, 0), self.output.weights)
        return scores


def fit_network(options: Network, examples: Examples) -> Perceptron:
    examples = examples.with_one_label_each()
    inputs, vectors = examples.most_telling(options.terms)
    matrix, size = vectors.csr(), vectors.documents
    # A small corpus gets smaller batches, so that it too has enough steps.
    batch = min(size, _BATCH, max(4, size * options.epochs // _LEAST_STEPS))
    model = MLPClassifier(
        (options.hidden,),
        batch_size=batch,
        learning_rate_init=0.004,
        random_state=np.random.RandomState(examples.seed),
    )
    for _ in range(options.epochs):
        model.partial_fit(matrix, examples.labels, classes=np.arange(examples.classes))
    weights, bias = model.coefs_[1], model.intercepts_[1]
    if examples.classes == 2:  # scikit-learn has one output, for the second class
        weights, bias = weights * [-0.5, 0.5], bias * [-0.5, 0.5]
    hidden = linear(model.coefs_[0], model.intercepts_[0])
    return Perceptron(inputs, examples.vectors.terms, hidden, linear(weights, bias))
