"""Finding inputs, planning outputs, and running one file or many."""
