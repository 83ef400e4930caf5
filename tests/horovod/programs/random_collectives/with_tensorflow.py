import horovod.tensorflow as hvd
import tensorflow as tf

REDUCTIONS = {"Min": tf.reduce_min, "Max": tf.reduce_max, "Product": tf.reduce_prod}
REDUCTIONS |= {"Sum": tf.reduce_sum, "Average": tf.reduce_sum}


def concatenate(tensors):
    return tf.concat(tensors, 0)


def truncate(tensor):
    return tf.sign(tensor) * tf.floor(tf.abs(tensor))


def device():
    return "default"


def describe(tensor):
    """Its type's name and its values."""
    return tensor.dtype.name, tensor.numpy().astype(complex if tensor.dtype.is_complex else float)


def evaluate(function, arrays, weights, dtypes=None, tracing="none"):
    """The results, and the gradients of their weighted sum if there are `weights`."""
    inputs = [tf.constant(array) for array in arrays]
    if dtypes:
        inputs = [tf.cast(each, dtype) for each, dtype in zip(inputs, dtypes, strict=True)]
    forward = tf.function(function, autograph=False) if tracing == "forward" else function

    def whole(inputs):
        with tf.GradientTape() as tape:
            tape.watch(inputs if weights else [])
            results = forward(inputs)
            loss = sum(map(_weighted, results, weights)) if weights else None
        gradients = tape.gradient(loss, inputs, unconnected_gradients="zero") if weights else []
        return results, [tf.convert_to_tensor(each) for each in gradients]

    if tracing == "all, constants":
        return tf.function(lambda: whole([tf.constant(each.numpy()) for each in inputs]), autograph=False)()
    loose = [[tf.TensorSpec([None] * len(each.shape), each.dtype) for each in inputs]]
    signature = loose if tracing == "all, any shape" else None
    return (tf.function(whole, signature, autograph=False) if tracing.startswith("all") else whole)(inputs)


def _weighted(tensor, weights):
    if weights is not None:
        repeated = tf.gather(weights, tf.range(tf.size(tensor)) % len(weights))
        tensor *= tf.reshape(tf.cast(repeated, tensor.dtype), tf.shape(tensor))
    return tf.cast(tf.math.real(tf.reduce_sum(tensor)), tf.float64)


def collective(step, tensors, options):
    if not (step.grouped and step.kind == "reducescatter"):
        options["name"] = step.name
    results = getattr(hvd, "grouped_" * step.grouped + step.kind)(tensors if step.grouped else tensors[0], **options)
    return list(results) if step.grouped else [results[0] if isinstance(results, tuple) else results]
