"""The ways in which a store can be unusable."""

from kubelapse.model.errors import KubelapseError

NOT_OURS = "It is not a kubelapse store, and was left as it is. Choose another with --store."


class StoreError(KubelapseError):
    """The store cannot be used, perhaps only for now."""


class NoStoreError(StoreError):
    """Nothing has been recorded here."""

    def __init__(self, location: object) -> None:
        super().__init__(
            f"There is no history at {location} yet. "
            "Record some with 'kubelapse serve' or 'kubelapse collect', or check --store."
        )
