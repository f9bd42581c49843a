"""The operations that each hot path needs. Over the measured sgemm rate they give its floor."""


def training_operations(layers):
    """Forward and both gradients, but for the first layer's input. A layer is its multiply-adds."""
    return 2 * (3 * sum(layers) - layers[0])


def convolution(side, inputs, outputs, kernel):
    """Direct, on an output of side × side; or transposed, on such an input."""
    return side**2 * inputs * outputs * kernel**2


def classifier_picture(first, second, third):
    """The digit network with these channels, and five values."""
    shapes = (14, 1, first), (7, first, second), (3, second, third)
    return training_operations([*(convolution(*shape, 4) for shape in shapes), 3**2 * third * 5])


ENCODER = [convolution(14, 1, 16, 3), convolution(7, 16, 32, 3), convolution(4, 32, 64, 3), 16384]
CLASSIFIER_PICTURE = classifier_picture(32, 64, 128)
AUTOENCODER_PICTURE = training_operations(ENCODER + ENCODER[::-1])
LOGARITHM = 16  # a division and a short polynomial

# 250 rules of each of four shapes, over 50 predicates and 32 entities.
MIXING = 2 * 250 * (2 + 2 + 3 + 4) * 101 * 32**2
CHAINS = 2 * 250 * (1 + 2 + 3) * 32**3
SOFT_RULES = MIXING + 2 * CHAINS  # float64 runs at half the rate
HARD_RULES = 2 * CHAINS  # no instruction fuses a product with a maximum

# A column has 2 carries and 11 partial sums, with 10 edges each. Three sweeps multiply and add.
FOUR_DIGIT_SUM = 4 * (2 + 11) * 10 * 3 * 2


def pair_term(instances, logarithms, products):
    """A product is of two rows of 5."""
    return instances**2 * (logarithms * LOGARITHM + products * 2 * 5)


def clusters(points, sample, dims=16, neighbours=30, epochs=200):
    """The exact neighbour search, and then a pull and five pushes in 5 dimensions for the edges
    that are due, which are about 2 log2(neighbours) a point and epoch."""
    edges = sample * epochs * 2 * neighbours.bit_length()
    return 2 * points * sample * dims + edges * 6 * (5 * 5 + LOGARITHM)


def dinov2_small(side, width=384, layers=12, patch=14):
    """A picture's matrix products. The last layer needs only the class token's output."""
    tokens = (side // patch) ** 2 + 1
    keys_and_values = 2 * tokens * width**2
    a_query = 10 * width**2 + 2 * tokens * width
    queries = (layers - 1) * tokens + 1
    return 2 * ((tokens - 1) * 3 * patch**2 * width + layers * keys_and_values + queries * a_query)
