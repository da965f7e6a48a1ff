"""The questions as MCP tools. Only `protocol` imports the SDK."""

from kubelapse.base.locations import import_extra


def require_sdk() -> None:
    import_extra("mcp", "mcp", "Serving assistants over MCP")
