"""The journal, from which a stored run resumes: what it holds, how it is kept, and how it is replayed."""
