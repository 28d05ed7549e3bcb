"""The derived Qdrant index, embedded or on a server. No Qdrant type leaves this package."""
