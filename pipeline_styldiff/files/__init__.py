"""Picture files, folder jobs, and writing whole or not at all."""
