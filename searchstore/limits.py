"""The stated limits. docs/limits.md lists them, and a test holds the two equal."""

from typing import Final

DOCUMENT_BYTES: Final = 32 * 1024 * 1024
PAIRED_CHARACTERS: Final = 2_000_000
DOCUMENT_DEPTH: Final = 64
DOCUMENT_VALUES: Final = 100_000
ID_BYTES: Final = 2_000
KEY_CHARACTERS: Final = 256
FIELDS: Final = 1_000
WEIGHT: Final = 1_000_000
TERM_CHARACTERS: Final = 100
QUERY_CHARACTERS: Final = 32_000
QUERY_DEPTH: Final = 10
PROXIMITY: Final = 100
FILTER_CONDITIONS: Final = 500
SYNONYMS: Final = 100
SORT_KEYS: Final = 10
BOOSTS: Final = 10
FACETS: Final = 100
SHARED_BYTES: Final = 65_536
HITS: Final = 100_000
FILE_BYTES: Final = 256 * 1024 * 1024
EXPANDED_WORDS = 50_000
