"""Stored Runs, the journal from which a run resumes, and retention."""

__all__: list[str] = []
