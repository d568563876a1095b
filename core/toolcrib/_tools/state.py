"""The private attributes in which a tool, or its class, keeps what was declared about it."""

import operator

from toolcrib._tools.definition import Declaration

# A tool's private state is prefixed to keep it apart from a subclass's own names. It is written
# through `vars(tool)`, because a subclass may be frozen.
CACHED_DEFINITION = "_toolcrib_definition"
DECLARED = "_toolcrib_declared"
PROVENANCE = "_toolcrib_provenance"
SHAPES = "_toolcrib_shapes"
TRAITS = "_toolcrib_traits"
# The fields of a `Declaration`, in order.
DECLARATION = (DECLARED, TRAITS, PROVENANCE, "_toolcrib_siblings", "_toolcrib_backdating")
_read_declaration = operator.attrgetter(*DECLARATION)


def declaration_of(tool: object) -> Declaration:
    """Return what a tool was given besides its function and its attributes."""
    return Declaration._make(_read_declaration(tool))
