"""Reading a spec. Each step uses those before it:

files.py, document.py      parse the spec, and follow its references
operations.py              list the operations, name them, and select the wanted ones
keywords.py, schemas.py    read one of the spec's schemas as JSON Schema
outline.py                 write a schema out within a size limit
parameters.py, bodies.py   read an operation's inputs; uploads.py has the files among them
endpoints.py               collect everything that a request needs
descriptors.py             build the tool's descriptor
"""
