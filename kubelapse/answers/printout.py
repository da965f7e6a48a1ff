"""A command's answer, ready to print. With `--server`, this is what travels."""

from msgspec import Struct

# The API sends a `Printout` to a client that accepts this.
MEDIA_TYPE = "application/vnd.kubelapse.printout+json"
# And an export's cells, as lines of JSON, to one that accepts this.
CELLS_MEDIA_TYPE = "application/vnd.kubelapse.cells+jsonl"
# The time zone of the machine that asks.
ZONE_HEADER = "Kubelapse-Zone"


class Table(Struct):
    header: list[str]
    rows: list[list[str]]
    # The header of the column that holds a state, which gives it its colour.
    coloured: str = ""

    def without(self, column: str, is_left_out: bool = True) -> "Table":
        if not is_left_out:
            return self
        at = self.header.index(column)
        header, *rows = ([*row[:at], *row[at + 1 :]] for row in (self.header, *self.rows))
        return Table(header, rows, self.coloured)


class Printout(Struct):
    """It has `blocks` for a table, `json`, or a `document` in another format."""

    blocks: list[str | Table] = []
    json: object = None
    document: str = ""
    # For standard error: above all, what was not observed.
    notes: list[str] = []
    # Why `--check` fails. Empty if it passes or was not given.
    failure: str = ""
    # Changes when the answer does, and not merely with time. `--watch` goes by it.
    digest: str = ""
