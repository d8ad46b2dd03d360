"""Calls each public function with one bad argument at a time: NULL, negative or out of range.

The other arguments are valid, so a function that is added to the headers is covered without a line
here, unless it takes a new type. No call may crash. Each must give an error, in its own status or
in that of its object's next call, unless MEANINGFUL lists it.
"""

import contextlib
import ctypes
import os
import re
import sys
import tempfile
import unittest
from ctypes import byref, c_double, c_float, c_int, c_int64, c_void_p

from support import ROOT, declarations, run

TF_OK, TF_INVALID_ARGUMENT, TF_FLOAT = 0, 3, 1
INT_MIN, INT_MAX = -(2**31), 2**31 - 1
SAVED_MODEL = ROOT / "examples/models/classifier"
SIGNED = {"int", "int32_t", "int64_t"}
ENUMS = re.compile(r"TF_(Code|DataType)|TFE_\w+Policy|opyard_(part|fault)")
INTEGERS = re.compile(
    r"(unsigned )?(char|int)|unsigned|u?int\d+_t|size_t|bool|(TF)?_Bool|TFE_\w+Token|"
    + ENUMS.pattern
)
# A larger value of any other integer would promise memory that is not there.
INDEXES = re.compile(r"i|input|(\w+_)?index|start|end|rank|count|num_cpus")
PORTS = {"TF_Input", "TF_Output"}
REALS = {"float": c_float, "double": c_double}
CALLBACKS = re.compile(
    r"callback|opyard_\w+_handler|opyard_direct_call|opyard_loop_body|TF_PayloadVisitor|"
    r"opyard_decomposition"
)
CONTEXTS = {"TF_OpKernelConstruction*", "TF_OpKernelContext*", "TF_ShapeInferenceContext*"}

# They take a struct by value. See custom_device_test.c and held_plan_test.c in tests/runtime.
NOT_SWEPT = {
    "TFE_NewCustomDeviceTensorHandle",
    "TFE_RegisterCustomDevice",
    "opyard_dtype_from_dlpack",
    "opyard_test_kernels",  # it would run the kernels here: see tests/testing/api_test.c
    "opyard_kernel_context_fail",  # its arguments vary; see tests/kit/kernel_test.c
}

# The calls that are no error.
MEANINGFUL = [
    # NULL for a default, for none, or for a result that is not wanted.
    r".*\((registry|executor|handler|arg|signature|(raw_)?device_name|out_id)=NULL\)",
    r"TF_Set(Device|Target)\((device|target)=NULL\)",
    r"TFE_InferShapes\((input_(tensor|resource)|output_resource)\w+=NULL\)",
    r"TFE_HostAddressSpace\(buf=NULL\)",
    r"TFE_OpSetCancellationManager\(cancellation_manager=NULL\)",
    r"TF_AllocateTemp\(alloc_attrs=NULL\)",
    r"TF_ForwardInputOrAllocateOutput\(forwarded_input=NULL\)",
    r"TF_RegisterKernelBuilderWithKernelDef\(serialized_kernel_def=NULL\)",
    r"opyard_(graph|function)_place\(options=NULL\)",
    r"opyard_attr_builder_infer\(input_values=NULL\)",
    r"opyard_kernel_builder_set_\w+\((call|data|release)=NULL\)",
    r"opyard_registry_(add_plugins|device_types|kernels)\((target|op_name)=NULL\)",
    # Any number will do. A type is checked only if the op has the attribute.
    r".*(Set(Attr)?(Int|Type)|set_int)\(value=.*",
    r".*\((priority_number|version|src_index|max_func|in_flight_nodes_limit)=.*",
    # A negative rank is unknown, and an unknown shape may have any rank and any part.
    r".*(Shape|shape)\(num_dims=-.*",
    r"opyard_shape_context_\w+\(num_dims=-.*",
    r"TF_ShapeInferenceContext(Subshape|WithRankAt\w+)\((start|end|rank)=.*",
    # Not read, or only compared with what is needed.
    r"TF_MaybeLockVariableInputMutexesInOrder\(copyFunc=NULL\)",
    r"(TF_AllocateOutput|TFE_NewTensorHandleFromScalar)\((dtype|len)=.*",
]


class Result(ctypes.Structure):
    """Large enough to be returned through memory, as TF_Buffer and TF_AttrMetadata are."""

    _fields_ = [("words", c_int64 * 4)]


class Port(ctypes.Structure):
    """A TF_Input or TF_Output."""

    _fields_ = [("oper", c_void_p), ("index", c_int)]


def parameters_of(declaration):
    """Pairs of a type without const, which is "callback" for a function pointer, and a name."""
    plain = re.sub(r"[\w\s*]+\(\s*\*\s*(\w*)\)\s*\([^()]*\)", r"callback \1", declaration)
    plain = re.sub(r"\b(const|struct)\b", "", plain)
    if plain.strip() == "void":
        return []
    pairs = [re.fullmatch(r"(.*?)(\w+)", " ".join(p.split())).groups() for p in plain.split(",")]
    return [(re.sub(r"\s*\*\s*", "*", type_name).strip(), name) for type_name, name in pairs]


def is_pointer(type_name):
    return type_name.endswith("*") or CALLBACKS.fullmatch(type_name)


def is_plain_memory(type_name):
    pointee = type_name.removesuffix("*")
    return pointee != type_name and (
        pointee.endswith("*")
        or pointee in {"void", "TF_TString", "TF_StringView", "TF_InputRange_Args", "opyard_cause"}
        or pointee in {*REALS, *PORTS}
        or INTEGERS.fullmatch(pointee)
    )


def can_be_passed(type_name):
    return is_pointer(type_name) or type_name in {*REALS, *PORTS} or INTEGERS.fullmatch(type_name)


def bad_values(type_name, name):
    """None is NULL, and a number for a port is its index."""
    if is_pointer(type_name):
        return [None]
    if type_name in PORTS:
        return [None, -2, INT_MAX]
    if ENUMS.fullmatch(type_name):
        return [-1, 1000]
    if type_name in SIGNED:
        return [-1, INT_MIN, *([INT_MAX] if INDEXES.fullmatch(name) else [])]
    return [-1] if type_name in {"size_t", "unsigned"} else []


class Caller:
    """Makes valid arguments. It never deletes one, as some functions take theirs over."""

    def __init__(self):
        self.library = ctypes.CDLL(os.environ["SHARED_LIBRARY"])
        self.graph = None  # one for all the arguments of a call
        self.ops_made = 0
        self.do_nothing = ctypes.CFUNCTYPE(c_void_p)(lambda: None)
        self.waiting = {}  # what to do with the next context of a type
        self.callbacks = [
            ctypes.CFUNCTYPE(None, c_void_p)(self.give("TF_ShapeInferenceContext*")),
            ctypes.CFUNCTYPE(c_void_p, c_void_p)(self.give("TF_OpKernelConstruction*")),
            ctypes.CFUNCTYPE(None, c_void_p, c_void_p)(self.give("TF_OpKernelContext*")),
        ]
        self.register_probe(*self.callbacks)
        self.makers = {**self.registry_makers(), **self.eager_makers(), **self.graph_makers()}

    def call(self, name, *arguments, result=c_void_p):
        function = getattr(self.library, name)
        function.restype = result
        return function(*arguments)

    def new(self, name, *arguments):
        made = self.call(name, *arguments)
        assert made, name
        return c_void_p(made)

    def code(self, status):
        return self.call("TF_GetCode", status, result=c_int)

    def give(self, type_name):
        def callback(*arguments):
            if type_name in self.waiting:
                self.waiting.pop(type_name)(c_void_p(arguments[-1]))

        return callback

    def register_probe(self, shape_function, create, compute):
        op = self.new("TF_NewOpDefinitionBuilder", b"Probe")
        for index in b"01":
            self.call("TF_OpDefinitionBuilderAddInput", op, b"x%c: float" % index)
            self.call("TF_OpDefinitionBuilderAddOutput", op, b"y%c: float" % index)
        self.call("TF_OpDefinitionBuilderAddAttr", op, b"Identity: list(int) = [1]")
        self.call("TF_OpDefinitionBuilderSetShapeInferenceFunction", op, shape_function)
        self.call("TF_RegisterOpDefinition", op, None)
        kernel = self.new("TF_NewKernelBuilder", b"Probe", b"CPU", create, compute, None)
        self.call("TF_RegisterKernelBuilder", b"Probe", kernel, None)

    def inside(self, type_name, action):
        """Calls `action` with a context of that type, which exists only during a callback."""
        results = []
        self.waiting[type_name] = lambda context: results.append(action(context))
        op = self.op(b"Probe", input_count=2)
        shapes = self.new("TF_NewShapeAndTypeList", 2)
        self.call("TFE_InferShapes", op, shapes, None, None, None, byref(c_void_p()), None, None)
        self.execute(op, None)
        return results[0]

    def op(self, name=b"Identity", input_count=1):
        op = self.new("TFE_NewOp", self.valid("TFE_Context*"), name, None)
        for _ in range(input_count):
            self.call("TFE_OpAddInput", op, self.valid("TFE_TensorHandle*"), None)
        return op

    def execute(self, op, status):
        self.call("TFE_Execute", op, (c_void_p * 2)(), byref(c_int(2)), status)

    def node(self):
        node = self.new("TF_NewAttrBuilder", b"Identity")
        self.call("TF_AttrBuilderSetType", node, b"T", TF_FLOAT)
        return node

    def verdict(self):
        made = c_void_p()
        self.call("opyard_attr_builder_check", self.node(), *[None] * 3, 0, byref(made), None)
        return made

    def op_builder(self):
        self.ops_made += 1
        return self.new("TF_NewOpDefinitionBuilder", b"Op%d" % self.ops_made)

    def description(self, name=b"n"):
        description = self.new("TF_NewOperation", self.graph, b"Placeholder", name)
        self.call("TF_SetAttrType", description, b"dtype", TF_FLOAT)
        return description

    def operation(self):
        found = self.call("TF_GraphOperationByName", self.graph, b"x")
        if found:
            return c_void_p(found)
        return self.new("TF_FinishOperation", self.description(b"x"), None)

    def registry_makers(self):
        new, valid = self.new, self.valid
        return {
            "opyard_registry*": lambda: new("opyard_registry_new", None),
            "opyard_op_def*": lambda: new("opyard_registry_op", None, b"Probe", None),
            "opyard_kernel_def*": lambda: new("opyard_verdict_kernel", valid("opyard_verdict*")),
            "opyard_placement_options*": lambda: new("opyard_placement_options_new", None),
            "opyard_verdict*": self.verdict,
            "opyard_support*": lambda: new("opyard_support_new", None, b"Probe", b"CPU", None),
            "TF_AttrBuilder*": self.node,
            "TF_OpDefinitionBuilder*": self.op_builder,
            "TF_KernelBuilder*": lambda: new(
                "TF_NewKernelBuilder", b"A", b"CPU", None, self.do_nothing, None
            ),
            "TF_ShapeAndTypeList*": lambda: new("TF_NewShapeAndTypeList", 1),
            "TF_ShapeHandle*": lambda: new("TF_NewShapeHandle"),
            "TF_DimensionHandle*": lambda: new("TF_NewDimensionHandle"),
        }

    def eager_makers(self):
        new, valid = self.new, self.valid
        one = byref(c_int64(1))
        return {
            "TF_Status*": lambda: new("TF_NewStatus"),
            "TF_Buffer*": lambda: new("TF_NewBuffer"),
            "TF_Tensor*": lambda: new("TF_AllocateTensor", TF_FLOAT, one, 1, c_int64(4)),
            "TFE_ContextOptions*": lambda: new("TFE_NewContextOptions"),
            "TFE_Context*": lambda: new("TFE_NewContext", valid("TFE_ContextOptions*"), None),
            "TF_DeviceList*": lambda: new("TFE_ContextListDevices", valid("TFE_Context*"), None),
            "TFE_Op*": self.op,
            "TFE_OpAttrs*": lambda: new("TFE_OpGetAttrs", self.op()),
            "TFE_TensorHandle*": lambda: new("TFE_NewTensorHandle", valid("TF_Tensor*"), None),
            "TFE_TensorDebugInfo*": lambda: new(
                "TFE_TensorHandleTensorDebugInfo", valid("TFE_TensorHandle*"), None
            ),
            "TFE_Executor*": lambda: new("TFE_NewExecutor", False, False, 0),
            "TFE_CancelCallback*": lambda: (c_void_p * 2)(ctypes.cast(self.do_nothing, c_void_p)),
            "DLTensor*": lambda: new("opyard_plan_input", valid("opyard_plan*"), 0),
            "TFE_CancellationManager*": lambda: new("TFE_NewCancellationManager"),
            "opyard_plan*": lambda: new(
                "opyard_plan_new", valid("TFE_Context*"), self.node(), None, None, 0, None
            ),
        }

    def graph_makers(self):
        new, valid = self.new, self.valid
        model = b"node { name: 'x' op: 'NoOp' }"
        return {
            "TF_Graph*": lambda: self.graph,
            "TF_OperationDescription*": self.description,
            "TF_Operation*": self.operation,
            "TF_Input": lambda: Port(self.operation(), 0),
            "TF_Output": lambda: Port(self.operation(), 0),
            "TF_Function*": lambda: new("TF_FunctionImportFunctionDef", None, c_int64(0), None),
            "TF_ImportGraphDefOptions*": lambda: new("TF_NewImportGraphDefOptions"),
            "TF_ImportGraphDefResults*": lambda: new(
                "TF_GraphImportGraphDefWithResults",
                self.graph,
                valid("TF_Buffer*"),
                valid("TF_ImportGraphDefOptions*"),
                None,
            ),
            "TF_FunctionLibraryDefinition*": lambda: new(
                "TF_NewFunctionLibraryDefinition", valid("TF_Buffer*"), None
            ),
            "TF_SessionOptions*": lambda: new("TF_NewSessionOptions"),
            "TF_Session*": lambda: new(
                "TF_NewSession", new("TF_NewGraph"), valid("TF_SessionOptions*"), None
            ),
            "opyard_model*": lambda: new(
                "opyard_model_from_bytes", model, c_int64(len(model)), None, None
            ),
            "TF_CheckpointReader*": lambda: new(
                "TF_NewCheckpointReader", bytes(SAVED_MODEL / "variables/variables"), None
            ),
            "opyard_model**": lambda: (c_void_p * 1)(valid("opyard_model*")),
            "opyard_missing_kernels*": lambda: new(
                "opyard_missing_kernels_new", None, c_int64(0), None, b"CPU", None, c_int64(1), None
            ),
            "opyard_report*": lambda: new(
                "opyard_model_check", valid("opyard_model*"), None, b"CPU", None, 0, None
            ),
        }

    def valid(self, type_name, name=""):
        """None for a type that cannot be made here."""
        if type_name in self.makers:
            return self.makers[type_name]()
        if type_name == "char*":
            text = b"CPU" if "device" in name else b"a: int" if "attr_spec" in name else b"Identity"
            text = b"a: float" if "put_spec" in name else text
            return ctypes.create_string_buffer(text)  # some calls write there
        if type_name in REALS:
            return REALS[type_name](1)
        if INTEGERS.fullmatch(type_name):
            return c_int64(0 if INDEXES.fullmatch(name) or name == "flags" else 1)
        if CALLBACKS.fullmatch(type_name):
            return self.do_nothing
        if is_plain_memory(type_name):
            return self.new("calloc", c_int64(1), c_int64(256))
        return None

    def next_code(self, type_name, target):
        """That of the next call with a status, for an object that keeps errors; else None."""
        status, call = self.valid("TF_Status*"), self.call
        follow_ups = {
            "TF_AttrBuilder*": lambda: call(
                "TF_AttrBuilderCheckCanRunOnDevice", target, b"CPU", status
            ),
            "TF_OpDefinitionBuilder*": lambda: call("TF_RegisterOpDefinition", target, status),
            "TF_KernelBuilder*": lambda: call("TF_RegisterKernelBuilder", b"A", target, status),
            "opyard_placement_options*": lambda: call(
                "opyard_attr_builder_check", self.node(), None, target, None, 0, None, status
            ),
            "TFE_ContextOptions*": lambda: call("TFE_NewContext", target, status),
            "TFE_Context*": lambda: self.execute(
                self.new("TFE_NewOp", target, b"NoOp", None), status
            ),
            "TFE_Op*": lambda: self.execute(target, status),
            "TF_OperationDescription*": lambda: call("TF_FinishOperation", target, status),
            "TF_SessionOptions*": lambda: call("TF_NewSession", self.graph, target, status),
            "TF_ImportGraphDefOptions*": lambda: call(
                "TF_GraphImportGraphDef", self.graph, self.valid("TF_Buffer*"), target, status
            ),
        }
        if type_name not in follow_ups:
            return None
        follow_ups[type_name]()
        return self.code(status)

    def try_with(self, name, result, parameters, bad_index, bad_value):
        """The code that the call leads to, or None if it has no way to give one."""
        self.graph = self.new("TF_NewGraph")
        types = [type_name for type_name, _ in parameters]
        arguments = [self.valid(*parameter) for parameter in parameters]
        if types[bad_index] in PORTS:
            oper = None if bad_value is None else self.operation()
            arguments[bad_index] = Port(oper, bad_value or 0)
        else:
            arguments[bad_index] = None if bad_value is None else c_int64(bad_value)
        is_large = result.endswith(("TF_Buffer", "TF_AttrMetadata", "opyard_view"))

        def call(first):
            self.call(name, first, *arguments[1:], result=Result if is_large else c_void_p)
            if "TF_Status*" in types[1:] and not name.endswith("_Failure"):
                status = arguments[types.index("TF_Status*", 1)]
                return self.code(status) if status else None
            is_setter = result.endswith("void") and bad_index > 0
            return self.next_code(types[0], first) if is_setter else None

        if types[0] in CONTEXTS and bad_index > 0:
            return self.inside(types[0], call)
        return call(arguments[0])


def needs_its_object(first_type):
    """Whether NULL for the first argument is an error, instead of a default."""
    return first_type.startswith("TF") and first_type.endswith("*")


def sweep():
    """Prints each call before it is made, and then its code."""
    caller = Caller()
    for name, (result, declaration) in sorted(declarations().items()):
        # A recipe exists only while it is being written; see tests/kit/decomposition_test.c.
        if name in NOT_SWEPT or name.startswith("opyard_recipe_"):
            continue
        parameters = parameters_of(declaration)
        assert all(can_be_passed(type_name) for type_name, _ in parameters), name
        for index, (type_name, parameter) in enumerate(parameters):
            for value in bad_values(type_name, parameter):
                shown = "NULL" if value is None else value
                print(f"{name}({parameter}={shown})", end=" ", flush=True)
                code = caller.try_with(name, result, parameters, index, value)
                print(code)
                if index == 0 and needs_its_object(type_name):
                    assert code in {None, TF_INVALID_ARGUMENT}


class Arguments(unittest.TestCase):
    def test_a_bad_argument_is_an_error(self):
        with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
            try:
                lines = run(sys.executable, "-B", __file__, "--sweep", OPYARD_GPU="off")
            except AssertionError as failure:
                last_lines = "\n".join(str(failure).splitlines()[-15:])
                raise AssertionError(f"the last of these calls failed:\n{last_lines}") from None
        codes = dict(line.split() for line in lines.splitlines())
        self.assertEqual(codes["TFE_OpSetAttrIntList(num_values=-1)"], str(TF_INVALID_ARGUMENT))
        accepted = [call for call, code in codes.items() if code == str(TF_OK)]
        meaningful = re.compile("|".join(MEANINGFUL))
        self.assertEqual([call for call in accepted if not meaningful.fullmatch(call)], [])
        print(f"{len(codes)} calls")


if __name__ == "__main__":
    if sys.argv[1:] == ["--sweep"]:
        sweep()
    else:
        unittest.main()
