"""Runs what TensorFlow writes with Switch, Merge and references, on it and on opyard.

A case builds a graph and gives its runs, each as fetches and feeds. Both libraries do them in
order in one session, and must give the same values or status codes. After the library, the
arguments may be the number of random programs and the first one's seed.
"""

import ctypes
import random
import sys
from ctypes import c_int, c_int64, c_size_t, c_void_p

import numpy as np
import tensorflow as tf
from c_api import Buffer, Output, StatusError, call, checked, output_of
from tensorflow.python.eager import context
from tensorflow.python.framework.convert_to_constants import convert_variables_to_constants_v2
from tensorflow.python.ops import control_flow_ops

v1 = tf.compat.v1
CASES = []
MATRIX = np.linspace(-1, 1, 16, dtype=np.float32).reshape(4, 4)


def case(function):
    CASES.append(function)
    return function


# Running


def new_tensor(value, dtype):
    array = np.asarray(value, dtype.as_numpy_dtype)
    dims = (c_int64 * array.ndim)(*array.shape)
    tensor = call(
        "TF_AllocateTensor", dtype.as_datatype_enum, dims, array.ndim, c_size_t(array.nbytes)
    )
    ctypes.memmove(call("TF_TensorData", tensor), array.tobytes(), array.nbytes)
    return tensor


def array_of(tensor):
    rank = call("TF_NumDims", tensor, result=c_int)
    dims = [call("TF_Dim", tensor, i, result=c_int64) for i in range(rank)]
    size = call("TF_TensorByteSize", tensor, result=c_size_t)
    dtype = tf.as_dtype(call("TF_TensorType", tensor, result=c_int)).as_numpy_dtype
    return np.frombuffer(ctypes.string_at(call("TF_TensorData", tensor), size), dtype).reshape(dims)


def run_on_opyard(graph, session, fetches, feeds):
    def ends(tensors):
        found = [output_of(graph, each.op.name, each.value_index) for each in tensors]
        return (Output * len(found))(*found)

    plain = [each._variable if isinstance(each, v1.Variable) else each for each in fetches]
    tensors = [each for each in plain if not isinstance(each, tf.Operation)]
    targets = [
        output_of(graph, each.name).oper for each in fetches if isinstance(each, tf.Operation)
    ]
    given = [new_tensor(value, tensor.dtype.base_dtype) for tensor, value in feeds.items()]
    results = (c_void_p * len(tensors))()
    inputs = ends(feeds), (c_void_p * len(given))(*given), len(given)
    outputs = ends(tensors), results, len(tensors)
    checked(
        "TF_SessionRun",
        session,
        None,
        *inputs,
        *outputs,
        (c_void_p * len(targets))(*targets),
        len(targets),
        None,
    )
    return [array_of(c_void_p(each)) for each in results]


def compare_run(label, theirs, ours, fetches, feeds):
    try:
        expected = [each for each in theirs.run(fetches, feeds) if each is not None]
    except tf.errors.OpError as error:
        expected = int(error.error_code)
    try:
        found = run_on_opyard(*ours, fetches, feeds)
    except StatusError as failure:
        assert failure.args[0] == expected, f"{label}: {failure}, but TensorFlow gives {expected}"
        return
    assert not isinstance(expected, int), f"{label}: it runs, but TensorFlow's code is {expected}"
    for one, other in zip(found, expected, strict=True):
        np.testing.assert_allclose(one, other, rtol=1e-3, atol=1e-4, err_msg=label, strict=True)


def compare(label, build, *arguments):
    config = v1.ConfigProto()
    config.graph_options.rewrite_options.disable_meta_optimizer = True
    with tf.Graph().as_default() as built, v1.Session(config=config) as theirs:
        runs = build(*arguments)
        built._unfetchable_ops.clear()
        data = built.as_graph_def().SerializeToString()
        graph = call("TF_NewGraph")
        buffer = Buffer(ctypes.cast(data, c_void_p), len(data))
        checked(
            "TF_GraphImportGraphDef",
            graph,
            ctypes.byref(buffer),
            call("TF_NewImportGraphDefOptions"),
        )
        session = checked("TF_NewSession", graph, call("TF_NewSessionOptions"))
        for index, (fetches, feeds) in enumerate(runs):
            compare_run(f"{label}, run {index}", theirs, (graph, session), fetches, feeds)
        checked("TF_DeleteSession", session)
        call("TF_DeleteGraph", graph)


# Branches


def number(dtype=tf.float32):
    return v1.placeholder(dtype, ())


def variable(value):
    return v1.Variable(value, use_resource=False)


def initialize():
    return [v1.global_variables_initializer()], {}


@case
def inside_a_branch():
    x, y, inner = number(), number(), []

    def positive():
        inner.append(x * 2)
        return inner[0] + 1, y

    first, second = tf.cond(x > 0, positive, lambda: (tf.constant(7.0), -y))
    return [
        *(([first], {x: value}) for value in (1, -1)),
        *(([inner[0]], {x: value}) for value in (1, -1)),
        ([inner[0].op], {x: -1}),
        ([first], {x: 1, inner[0]: 10}),
        ([second], {x: 1}),
        ([first, second, first.op.outputs[1]], {x: -1, y: 3}),
    ]


@case
def cases_and_asserts():
    x, index = number(), number(tf.int32)
    chain = tf.case([(x < i, lambda i=i: x + i) for i in range(5)], lambda: -x)
    only = tf.case([(x < 1, lambda: x), (x < 0, lambda: 2 * x)], lambda: -x, exclusive=True)
    chosen = tf.switch_case(index, [lambda i=i: x * i for i in range(3)])
    with tf.control_dependencies([tf.Assert(x > 0, [x])]):
        positive = tf.identity(x)
    values = [{x: value, index: int(value)} for value in (-1, 0.5, 2.5, 9)]
    return [([each], feeds) for each in (chain, only, chosen, positive) for feeds in values]


@case
def unstructured():
    x, index = number(), number(tf.int32)
    ways = [control_flow_ops.switch(x, tf.equal(index, i))[1] * (i + 2) for i in range(3)]
    merged, which = control_flow_ops.merge(ways)
    both = ways[1] + control_flow_ops.switch(x, x > 0)[1]
    with tf.control_dependencies([both]):
        after = v1.raw_ops.ControlTrigger()
    with tf.control_dependencies([after]):
        triggered = x + 1
    values = [{x: value, index: i} for value in (-1, 2) for i in (0, 1, 5)]
    return [
        (each, feeds) for each in ([merged + 1, which], [both], [triggered]) for feeds in values
    ]


# Loops


@case
def arrays():
    x = v1.placeholder(tf.float32, (None, 4))
    mapped = tf.map_fn(lambda row: tf.cond(row[0] > 0, lambda: row * 2, lambda: -row), x)
    scanned = tf.scan(lambda total, row: tf.tanh(total + row), x, tf.zeros(4))
    growing = tf.TensorArray(tf.float32, 0, dynamic_size=True, infer_shape=False)
    _, grown = tf.while_loop(
        lambda i, _: i < 4, lambda i, a: (i + 1, a.write(i, x[:i])), (0, growing)
    )
    results = mapped, scanned, grown.concat(), grown.size()
    return [([each], {x: MATRIX[:rows]}) for each in results for rows in (4, 1, 0)]


@case
def gradients_of_arrays():
    x = v1.placeholder(tf.float32, (None, 4))
    scanned = tf.scan(lambda total, row: tf.tanh(total * row + 1), x, tf.ones(4))
    kept = tf.TensorArray(tf.float32, 4, clear_after_read=False).unstack(x)
    read_twice = kept.read(1) * kept.read(1) + tf.reduce_sum(kept.gather([1, 2]), 0)
    uneven = tf.TensorArray(tf.float32, 2, infer_shape=False).split(x, [1, 3])
    results = scanned, read_twice, uneven.read(1) ** 2, uneven.concat() ** 3
    first = [tf.gradients(each, x)[0] for each in results]
    return [([each], {x: MATRIX}) for each in (*first, tf.gradients(first[1] * x, x)[0])]


@case
def only_what_is_fetched():
    x, y, count = number(), number(), variable(0)

    def body(i, a, b):
        with tf.control_dependencies([v1.assign_add(count, 1)]):
            counted = b * 2
        return i + 1, a + x, counted

    _, a, b = tf.while_loop(lambda i, *_: i < 3, body, (0, 0.0, y))
    return [initialize(), ([a], {x: 2}), ([count], {}), ([b], {y: 1}), ([count], {}), ([b], {})]


@case
def calls_inside():
    x, total = number(), v1.Variable(0.0, use_resource=True)

    @tf.function
    def add(_):
        total.assign_add(1.0)
        return tf.constant(3.0)

    @tf.function
    def count_to(limit):
        return tf.while_loop(lambda i: i < limit, lambda i: i + add(i), [0.0])[0]

    branch = tf.cond(x > 0, lambda: add(x), lambda: count_to(-x))
    (loop,) = tf.while_loop(lambda y: y < x, lambda y: [y + add(y) + count_to(y)], [0.0])
    runs = [([each], {x: value}) for each in (branch, loop) for value in (20, -7)]
    return [initialize(), *runs, ([total.read_value()], {})]


@case
def imported_twice():
    with tf.Graph().as_default() as part:
        limit = v1.placeholder(tf.int32, (), "limit")
        tf.identity(tf.while_loop(lambda i: i < limit, lambda i: i + 2, [0])[0], "y")
    y = x = number(tf.int32)
    for _ in range(2):
        (y,) = tf.import_graph_def(part.as_graph_def(), {"limit": y + 1}, ["y:0"])
    return [([y], {x: 5})]


@case
def frozen():
    def function(x, index):
        rows = tf.TensorArray(tf.float32, 0, dynamic_size=True)
        for i in tf.range(index):
            x = tf.tanh(x @ weights) if tf.reduce_sum(x) > 0.5 else x + 1
            if i % 2 == 0:
                rows = rows.write(rows.size(), x)
        return tf.switch_case(index % 3, [lambda: x, lambda: -x, lambda: 2 * x]), rows.stack()

    with context.eager_mode():
        v1.enable_control_flow_v2()
        weights = tf.Variable(MATRIX)
        specs = tf.TensorSpec((4, 4), name="x"), tf.TensorSpec((), tf.int32, "index")
        traced = tf.function(function).get_concrete_function(*specs)
        graph_def = convert_variables_to_constants_v2(traced).graph.as_graph_def()
        v1.disable_control_flow_v2()
    assert any(node.op == "NextIteration" for node in graph_def.node)
    names = ["x:0", "index:0", "Identity:0", "Identity_1:0"]
    x, index, *results = tf.import_graph_def(graph_def, return_elements=names)
    return [(results, {x: MATRIX, index: count}) for count in (1, 5, 6)]


# References


@case
def references():
    v, x = variable([1.0, 2.0]), v1.placeholder(tf.float32)
    ready, added = v1.is_variable_initialized(v), v1.assign_add(v, [1.0, 1.0])
    with tf.control_dependencies([added]):
        after = tf.identity(v)
    return [
        *(([each], {}) for each in (ready, v, added, v + 1)),
        ([v1.assign(v, x)], {x: [1, 2, 3]}),
        initialize(),
        *(([each], {}) for each in (ready, v, added, after, v1.assign_sub(added, added * 3).op, v)),
        ([added], {v._variable: [5, 6]}),
        ([v * 2], {v._variable: [5, 6]}),
        ([v1.assign(v, x)], {x: [1, 2, 3]}),
        ([v1.assign(v, x, validate_shape=False)], {x: [1, 2, 3]}),
        ([tf.math.accumulate_n([x, x * 2], shape=[2])], {x: [1, 2]}),
    ]


@case
def references_in_flow():
    v, x = variable(1.0), number()
    doubled = variable(v.initialized_value() * 2)
    branch = tf.cond(x > 0, lambda: v1.assign_add(v, x), lambda: v1.assign(v, doubled))

    def body(y):
        with tf.control_dependencies([y]):
            added = v1.assign_add(v, 1.0)
        with tf.control_dependencies([added]):
            return [y + v]

    (loop,) = tf.while_loop(lambda y: y < x, body, [0.0])
    runs = [([each], {x: value}) for value in (20, -1) for each in (branch, v, loop, v)]
    return [([doubled.initializer], {}), ([doubled], {}), initialize(), *runs]


@case
def training():
    x, is_training = v1.placeholder(tf.float32, (4, 4)), number(tf.bool)
    weights, mean = variable(MATRIX / 2), variable(MATRIX[0])
    _, y = tf.while_loop(lambda i, _: i < 3, lambda i, y: (i + 1, tf.tanh(y @ weights) + x), (0, x))

    def center():
        with tf.control_dependencies([v1.assign(mean, tf.reduce_mean(y, 0))]):
            return y - tf.reduce_mean(y, 0)

    loss = tf.reduce_sum(tf.square(tf.cond(is_training, center, lambda: y - mean)))
    step = v1.train.AdamOptimizer(0.01).minimize(loss, variable(0), [weights])
    runs = [
        ([loss, step], {x: MATRIX, is_training: True}),
        ([loss], {x: MATRIX, is_training: False}),
    ]
    return [initialize(), *runs * 3, ([weights], {})]


# Random programs


def random_value(rng, values, depth):
    """Values are vectors of 4. The choice is made once, since each function is traced once."""
    a, b = rng.choice(values), rng.choice(values)
    way = rng.randrange(7 if depth else 4)
    if way < 4:
        ways = (lambda: tf.sin(a + b), lambda: a * b, lambda: a, lambda: tf.constant(MATRIX[1]))
        return ways[way]()

    def block(*more):
        inner = [*values, *more]
        for _ in range(rng.randrange(4)):
            inner.append(random_value(rng, inner, depth - 1))
        return inner[-1], rng.choice(inner)

    if way < 6:
        return tf.add(*tf.cond(rng.choice([a[0] > b[1] + 0.01, values[0][0] > 0]), block, block))
    rounds = rng.randrange(4)
    _, a, b = tf.while_loop(
        lambda i, *_: i < rounds, lambda i, *state: (i + 1, *block(*state)), (0, a, b)
    )
    return rng.choice([a, a + b])


def random_program(seed):
    rng = random.Random(seed)
    x, v = v1.placeholder(tf.float32, (4,)), variable(MATRIX[2])
    values = [x, v.value()]
    for _ in range(4):
        values.append(random_value(rng, values, 3))
    gradients = [each for each in tf.gradients(values[-1], values[:2]) if each is not None]
    fetches = [[each + 0 for each in values[2:]], [values[-1] + 0], gradients or [x + 0]]
    return [initialize(), *((each, {x: row}) for each in fetches for row in MATRIX[::3])]


def main():
    v1.disable_control_flow_v2()
    for build in CASES:
        compare(build.__name__, build)
    count, first = map(int, sys.argv[2:] or (10, 0))
    for seed in range(first, first + count):
        compare(f"seed {seed}", random_program, seed)
    print(f"{len(CASES)} cases and {count} random programs agree")


main()
