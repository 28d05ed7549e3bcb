"""The SQL record, on SQLite or PostgreSQL. No SQLAlchemy type leaves this package."""
