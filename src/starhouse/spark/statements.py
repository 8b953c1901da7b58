"""Tokenize, split and classify Spark SQL statements with sqlglot's tokenizer.

sqlglot's parser is not used, because it rejects valid statements: `TABLE t`, and Delta's `DESCRIBE DETAIL`, `RESTORE`,
`REORG`, `CONVERT` and `GENERATE`. Spark's own parser decides whether a statement is valid, and whether it only reads.
"""

from functools import cache, lru_cache
from itertools import dropwhile, islice
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple

if TYPE_CHECKING:
    from sqlglot.tokens import Tokenizer

QUERY_KEYWORDS = ("select", "with", "from", "values", "table")
# The number of statements whose tokens are cached. Each of dbt's threads classifies its statement several times.
TOKEN_CACHE_SIZE = 32


class Token(NamedTuple):
    """A token in lower case, with its quotes if it has any. `start` and `end` are its slice of the statement."""

    text: str
    start: int
    end: int

    @property
    def unquoted_text(self) -> str:
        """The text without the backticks of a quoted identifier."""
        return self.text.strip("`")


@lru_cache(TOKEN_CACHE_SIZE)
def tokenize_sql(sql: str) -> tuple[Token, ...]:
    """Return the tokens of `sql`, without its comments. An unterminated string or comment is the last token."""
    from sqlglot.errors import TokenError

    tokenizer = _load_tokenizer_class()("spark")
    try:
        tokenizer.tokenize(sql)
        is_complete = True
    except TokenError:
        is_complete = False
    # sqlglot expands a typed literal such as `2d` into several tokens with one position.
    spans = list(dict.fromkeys((token.start, token.end + 1) for token in tokenizer.tokens))
    if not is_complete:
        remainder = sql[spans[-1][1] if spans else 0 :].lstrip()
        spans.append((len(sql) - len(remainder), len(sql)))
    return tuple(Token(sql[start:end].lower(), start, end) for start, end in spans)


def get_leading_words(sql: str, count: int) -> tuple[str, ...]:
    """Return the first `count` tokens of `sql` after any opening parentheses, unquoted and padded with ""."""
    tokens = islice(dropwhile(lambda token: token.text == "(", tokenize_sql(sql)), count)
    words = tuple(token.unquoted_text for token in tokens)
    return words + ("",) * (count - len(words))


def get_first_keyword(sql: str) -> str:
    """Return the keyword that starts `sql`, in lower case, or "" if the statement is empty."""
    return get_leading_words(sql, 1)[0]


def is_query(sql: str) -> bool:
    """Return whether `sql` starts as a query does. It may still write, as in `WITH ... INSERT`."""
    return get_first_keyword(sql) in QUERY_KEYWORDS


def is_create_view(sql: str) -> bool:
    """Return whether `sql` creates or replaces a persistent view."""
    words = get_leading_words(sql, 4)
    return words[:2] == ("create", "view") or words == ("create", "or", "replace", "view")


def split_statements(script: str) -> list[str]:
    """Return the non-empty statements of `script`, each with its semicolon and without the comments around it."""
    statements, start = [], None
    tokens = tokenize_sql(script)
    for token in tokens:
        if start is None and token.text != ";":
            start = token.start
        if start is not None and (token.text == ";" or token is tokens[-1]):
            statements.append(script[start : token.end])
            start = None
    return statements


@cache
def _load_tokenizer_class() -> type[Tokenizer]:
    """Import sqlglot, which takes about 0.15 s and which commands such as `load` do not need."""
    from sqlglot.dialects.spark import Spark

    class WordTokenizer(Spark.Tokenizer):
        # By default everything after SHOW, EXPLAIN or VACUUM is one token, and so is a phrase such as ORDER BY.
        COMMANDS: ClassVar[set[Any]] = set()
        KEYWORDS: ClassVar[dict[str, Any]] = {
            word: value for word, value in Spark.Tokenizer.KEYWORDS.items() if " " not in word
        }

    return WordTokenizer
