"""Every command, view, page, job and file format, on data unlike that of the other benchmarks."""
