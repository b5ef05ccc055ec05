"""The one door into the engine: a module for each use case, with the records that it returns.

The window's jobs, the commands, the report and `import kinscan` call only these modules. Importing
one loads neither SciPy nor numba, so that a result can be unpickled and drawn without them: each
function imports what it computes with.
"""
