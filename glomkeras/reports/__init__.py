"""Pages that open offline: each is one file, with its pictures and scripts inside."""
