"""Maps between speakers' articulatory spaces."""

__all__: list[str] = []
