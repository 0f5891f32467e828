"""The loops that run once for each posting. They choose candidates and measure proximity. SQL does the scoring.

    documents   sorted ids, and the one way to search them
    blocks      the format of a posting list
    cursors     which documents meet a condition
    positions   where terms occur, and phrases
    proximity   how near two words stand
    addends     the least and the most that a term or a reward adds
    bounds      the least and the most that a document can score
    max_score   which documents are worth bounding
    top_k       which documents can reach a page
    spellings   which words begin with some keystrokes, or are a typo away
    characters  which words are surely one token
    term_lists  the format of what each document holds
    lexemes     numbers the words of the documents that are being written
    tokens      places the tokens of those documents

These are plain Python files. Where there is a C compiler, an install joins them into one module and compiles that with
Cython, so that one file's loops can call another's as C does. Every index into an array is checked in both forms, so
damaged data raises an error and cannot crash the process. A function marked `exceptval(-1)` signals an error by that
value when compiled, which is quicker than asking after each call.
"""

import sys
from importlib import import_module
from importlib.util import find_spec
from pkgutil import iter_modules

IS_COMPILED = find_spec(f"{__name__}._compiled") is not None

if IS_COMPILED:  # The one module stands in for each of its parts.
    _whole = import_module(f"{__name__}._compiled")
    sys.modules.update({part.name: _whole for part in iter_modules(__path__, f"{__name__}.")})
