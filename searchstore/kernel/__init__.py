"""The loops that run once for each posting. They know no SQL, and give no score: they only choose candidates.

    blocks     the format of a posting list
    lexemes    numbers the words of the documents that are being written
    cursors    which documents meet a condition
    positions  phrases, and how near two words stand
    top_k      which documents can reach a page

These are plain Python files, which an install compiles with Cython where there is a C compiler. Every index into an
array is checked in both forms, so damaged data raises an error and cannot crash the process. They are given arrays as
memoryviews, whose items are Python's own numbers when they are not compiled. A function marked
`exceptval(-1)` signals an error by that value when compiled, which is quicker than asking after each call.
"""

from searchstore.kernel import top_k

IS_COMPILED = not top_k.__file__.endswith(".py")
