"""The ways in which a store can be unusable."""

from pathlib import Path

from kubelapse.base.errors import KubelapseError

NOT_OURS = "It is not a kubelapse store, or is damaged, and was left as it is. Choose another with --store."


class StoreError(KubelapseError):
    """The store cannot be used, perhaps only for now."""


class NoStoreError(StoreError):
    """Nothing has been recorded here."""

    def __init__(self, location: object) -> None:
        is_empty_file = isinstance(location, Path) and location.exists() and not location.stat().st_size
        doubt = "The file is empty: if it once held history, it is damaged. " if is_empty_file else ""
        super().__init__(
            f"There is no history at {location} yet. {doubt}"
            "Record some with 'kubelapse serve' or 'kubelapse collect', or check --store."
        )


class LostStoreError(StoreError):
    """What this process opened is no longer there to use, and trying again will not help."""


class DamagedStoreError(LostStoreError):
    def __init__(self, location: object, fault: str) -> None:
        super().__init__(
            f"The store {location} is damaged: {fault}. "
            "Name a backup with --store, or a new path to start an empty history."
        )


class ReplacedStoreError(LostStoreError):
    def __init__(self, location: object, fault: str) -> None:
        super().__init__(
            f"The store {location} is no longer the one that kubelapse opened: {fault}. "
            "Start kubelapse again to use what is there now."
        )
