"""Pass a named tuple as one pointer.

Numba passes a tuple as all its fields, and an array as seven words or more. With many arrays, a
call then costs more than a small node's work.
"""

from typing import Any

from numba import types
from numba.core import cgutils, imputils
from numba.core.typing.templates import AttributeTemplate, infer_getattr
from numba.extending import models, register_model

from gpucart.compiling import intrinsic


class _Reference(types.Type):
    def __init__(self, record: Any) -> None:
        self.record = record
        super().__init__(f"gpucart_reference({record})")


@register_model(_Reference)
class _ReferenceModel(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: _Reference) -> None:
        super().__init__(manager, kind, manager.lookup(kind.record).get_value_type().as_pointer())


@infer_getattr
class _Fields(AttributeTemplate):
    key = _Reference

    def generic_resolve(self, kind: _Reference, name: str) -> Any:  # type: ignore[override]
        return kind.record[kind.record.fields.index(name)]


@imputils.lower_getattr_generic(_Reference)
def _read_field(context: Any, builder: Any, kind: _Reference, address: Any, name: str) -> Any:
    index = kind.record.fields.index(name)
    field = builder.load(cgutils.gep_inbounds(builder, address, 0, index))
    return imputils.impl_ret_borrowed(context, builder, kind.record[index], field)


@intrinsic
def by_reference(_: Any, record: Any) -> Any:
    """It has the tuple's fields, and lasts until the calling function returns."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return cgutils.alloca_once_value(builder, args[0])

    return _Reference(record)(record), generate
