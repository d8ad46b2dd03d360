"""Calls opyard's C API from a script whose first argument is the library."""

import ctypes
import sys
from ctypes import c_char_p, c_int, c_size_t, c_void_p

library = ctypes.CDLL(sys.argv[1])


class StatusError(Exception):
    """Its arguments are the status code and the message."""


class Buffer(ctypes.Structure):
    _fields_ = (("data", c_void_p), ("length", c_size_t), ("deallocator", c_void_p))


class Output(ctypes.Structure):
    _fields_ = (("oper", c_void_p), ("index", c_int))


def call(name, *arguments, result=c_void_p):
    function = getattr(library, name)
    function.restype = result
    value = function(*arguments)
    return c_void_p(value) if result is c_void_p else value


def checked(name, *arguments, result=c_void_p):
    status = call("TF_NewStatus")
    value = call(name, *arguments, status, result=result)
    message = call("TF_Message", status, result=c_char_p)
    code = call("TF_GetCode", status, result=c_int)
    call("TF_DeleteStatus", status)
    if code:
        raise StatusError(code, f"{name}: {message}")
    return value


def serialize(name, source):
    buffer = Buffer()
    checked(name, source, ctypes.byref(buffer))
    return ctypes.string_at(buffer.data, buffer.length)


def output_of(graph, name, index=0):
    return Output(call("TF_GraphOperationByName", graph, name.encode()), index)
