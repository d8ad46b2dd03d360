"""The runtimes that users convert their models for, each in the module of its name.

A module is imported only in that runtime's own Python, and defines three things.

SUFFIX: str                                  of a converted model's file
def convert(model: Frozen, to: Path)         writes that file
def load(path: Path, model: Frozen) -> Run   ready to run in float32, on one thread for each core
"""
